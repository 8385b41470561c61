"""`stockade monitor`: from a model and a stream of unlabelled samples to an alarm."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from stockade._util.atomic import write_together
from stockade._util.errors import InputError
from stockade._util.formatting import counted
from stockade._util.interrupts import stop_if_interrupted, uninterrupted
from stockade._util.privacy import masked
from stockade.io.unlabelled.read import SampleReader, read_unlabelled
from stockade.io.unlabelled.samples import Unlabelled
from stockade.monitoring.monitor import Monitor
from stockade.report.prometheus import as_metrics
from stockade.report.sections.monitor import as_json, as_page, as_text
from stockade.threat.model import ThreatModel
from stockade.workflows.inputs import check_seed
from stockade.workflows.scoring import SavedModel, ScoringJob

RESULT, PAGE, METRICS = "monitor.json", "monitor.html", "monitor.prom"
_SECONDS_BETWEEN_SAVES = 2.0
_MOST_NOTES = 100

Tell = Callable[[str], None]


@dataclass(frozen=True)
class MonitorJob:
    """The options of `stockade monitor`. Those that `classify` has too are in `scoring`."""

    scoring: ScoringJob
    reference: tuple[Path, ...] = ()
    false_alarm_rate: float = 0.01
    horizon: int = 10_000
    state: Path | None = None
    seed: int = 0
    show_samples: bool = False
    threat: Path | None = None

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if not self.scoring.paths:
            raise InputError("no stream was given; name a file or folder, or - for standard input")
        if Path("-") in self.reference and Path("-") in self.scoring.paths:
            raise InputError("standard input cannot be both the reference and the stream")
        if self.scoring.threshold is not None and not self.reference:
            raise InputError("--threshold changes what the model accepts, so give a --reference")
        if self.threat and not self.reference:
            raise InputError(
                "evasions under --threat are learnt from clean traffic; give a --reference"
            )


class Watch:
    """One run of the command. After a fault or Ctrl-C it still holds all that was counted."""

    def __init__(self, job: MonitorJob, out: Path | None = None) -> None:
        scoring, self._job, self._out = job.scoring, job, out
        self._saved = saved = SavedModel(scoring)
        # The monitor measures distances, so to it an infinite number is a gap.
        self._schema = replace(saved.schema, takes_infinity=False)
        self._options = replace(saved.options, is_shared=True)
        self._notes: dict[str, None] = {}
        self._tell: Tell | None = None
        self.monitor = Monitor(
            saved.model,
            self._reference() if job.reference else None,
            job.false_alarm_rate,
            horizon=job.horizon,
            malicious=saved.malicious,
            threshold=scoring.threshold,
            random_state=job.seed,
            threat=ThreatModel.from_toml(job.threat) if job.threat else None,
        )
        if job.state and job.state.exists():
            self.monitor.resume(job.state)
        self.fault: InputError | None = None
        self.new_samples, self._saved_at = 0, time.monotonic()
        progress = self.monitor.state.progress if job.state else None
        reader = SampleReader(
            self._schema, self._options, self._note, may_grow=True, progress=progress
        )
        self._batches = reader.batches(scoring.paths)

    def run(self, tell: Tell) -> bool:
        """Read to the end or to a fault. Pauses, and returns True, as a pipe brings news."""
        if self._tell is None:
            for note in self._notes:
                tell(note)
        self._tell = tell
        try:
            for batch in self._batches:
                stop_if_interrupted()
                before = self._news
                list(self._saved.apply(self._count, batch))
                # A pipe may now be silent for hours.
                if batch.is_live or time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
                    self._save()
                if batch.is_live and self._news != before:
                    return True
        except InputError as fault:
            self.fault = fault
        finally:
            self._save()
        return False

    def as_json(self) -> str:
        error = None if self.fault is None else str(self.fault)
        notes, show_samples = list(self._notes), self._job.show_samples
        return as_json(self.monitor, self.new_samples, notes, error, show_samples)

    def as_text(self) -> str:
        text = as_text(self.monitor, self._job.show_samples)
        # Else a feed that has stalled would look like one that is calm.
        if self.new_samples < self.monitor.state.samples:
            text += f"\nThis run added {counted(self.new_samples, 'new sample')}.\n"
        return text

    def write_outputs(self) -> None:
        if self._out:
            page = as_page(self.monitor, self._job.show_samples)
            files = {RESULT: self.as_json(), PAGE: page, **self._metrics(self._out)}
            write_together(self._out, files)

    @property
    def _news(self) -> tuple[bool, bool]:
        return self.monitor.alarm, bool(self.monitor.shifted)

    def _reference(self) -> Any:
        read, notes = read_unlabelled(self._job.reference, self._schema, self._options)
        for note in notes:
            self._note(note)
        return self._for_model(read.samples)

    def _for_model(self, samples: Any) -> Any:
        samples = self._saved.typed(samples)
        # Columns that the model never reads, such as identifiers, must not look like a change.
        for column in self._schema.optional if isinstance(samples, pd.DataFrame) else ():
            samples[column] = 0.0
        return samples

    def _count(self, batch: Unlabelled) -> None:
        pairs = zip(batch.keys, batch.places, strict=True)
        names = [f"{key} ({place})" if key else place for key, place in pairs]
        samples = self._for_model(batch.samples)
        # The counts and the marks in the files must agree, also after Ctrl-C.
        with uninterrupted():
            self.monitor.update(samples, names)
            last = {mark.file: mark for mark in batch.marks if mark}
            self.monitor.state.progress.update({it: list(last[it][1:]) for it in last})
            self.new_samples += len(names)

    def _save(self) -> None:
        if self._job.state:
            with uninterrupted():
                self.monitor.save(self._job.state)
        if self._out and self.new_samples:
            write_together(self._out, self._metrics(self._out))
        self._saved_at = time.monotonic()

    def _metrics(self, out: Path) -> dict[str, str]:
        return {METRICS: as_metrics(self.monitor, out.resolve().name)}

    def _note(self, note: str) -> None:
        note = note if self._job.show_samples else masked(note)
        if note not in self._notes and len(self._notes) < _MOST_NOTES:
            self._notes[note] = None
            if self._tell:
                self._tell(note)
