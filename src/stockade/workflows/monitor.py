"""`stockade monitor`: from a model and a stream of unlabelled samples to an alarm."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from stockade._util.errors import InputError
from stockade._util.formatting import listed, printable, quoted_list
from stockade._util.interrupts import stop_if_interrupted, uninterrupted
from stockade._util.privacy import masked
from stockade.io.schema import Each
from stockade.io.streaming.batch import Batch, StreamOptions
from stockade.io.streaming.stream import read_stream
from stockade.io.unlabelled import read_unlabelled
from stockade.monitoring.monitor import Monitor
from stockade.report.monitor import as_json, as_text
from stockade.workflows.classify import ClassifyJob, open_model
from stockade.workflows.inputs import check_seed

_SECONDS_BETWEEN_SAVES = 2.0
_MOST_NOTES = 100

Tell = Callable[[str], None]


@dataclass(frozen=True)
class MonitorJob:
    """The options of `stockade monitor`. Those that `classify` has too are in `scoring`."""

    scoring: ClassifyJob
    reference: tuple[Path, ...] = ()
    false_alarm_rate: float = 0.01
    horizon: int = 10_000
    state: Path | None = None
    seed: int = 0
    show_samples: bool = False

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if not self.scoring.paths:
            raise InputError("no stream was given; name a file or folder, or - for standard input")
        if Path("-") in self.reference and Path("-") in self.scoring.paths:
            raise InputError("standard input cannot be both the reference and the stream")
        if self.scoring.threshold is not None and not self.reference:
            raise InputError("--threshold changes what the model accepts, so give a --reference")


class Watch:
    """One run of the command. After a fault or Ctrl-C it still holds all that was counted."""

    def __init__(self, job: MonitorJob) -> None:
        scoring, self._job = job.scoring, job
        model, self._expected, classes, malicious = open_model(scoring)
        self._notes: dict[str, None] = {}
        self._tell: Tell | None = None
        self._reading = StreamOptions(
            self._expected.schema(classes),
            replace(scoring.options, is_shared=True),
            self._note,
            Each(scoring.each) if scoring.each else None,
            scoring.first_column_for(self._expected),
            resumes=job.state is not None,
        )
        self.monitor = Monitor(
            model,
            self._reference() if job.reference else None,
            job.false_alarm_rate,
            horizon=job.horizon,
            malicious=malicious,
            threshold=scoring.threshold,
            random_state=job.seed,
        )
        if job.state and job.state.exists():
            self.monitor.resume(job.state)
        self.fault: InputError | None = None
        self.new_samples, self._saved_at = 0, time.monotonic()
        self._batches = read_stream(scoring.paths, self._reading, self.monitor.state.progress)

    def run(self, tell: Tell) -> bool:
        """Read to the end or to a fault. Pauses, and returns True, as a pipe raises the alarm."""
        if self._tell is None:
            for note in self._notes:
                tell(note)
        self._tell = tell
        try:
            for batch in self._batches:
                stop_if_interrupted()
                was_calm = not self.monitor.alarm
                self._count(batch)
                # A pipe may now be silent for hours.
                if batch.is_live or time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
                    self._save()
                if batch.is_live and was_calm and self.monitor.alarm:
                    return True
            if not self.new_samples and not self._job.state:
                where = listed([str(path) for path in self._job.scoring.paths], 3)
                raise InputError(f"{printable(where)}: found no samples to watch")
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
        return as_text(self.monitor, self._job.show_samples)

    def _reference(self) -> Any:
        how = self._reading
        read = read_unlabelled(
            self._job.reference, how.schema, how.options, how.each, how.first_column
        )
        for note in (*read.notes, *read.fault_notes):
            self._note(note)
        return self._for_model(read.samples)

    def _for_model(self, samples: Any) -> Any:
        if not isinstance(samples, pd.DataFrame):
            return samples
        samples = self._expected.typed(samples)
        # Columns that the model never reads, such as identifiers, must not look like a change.
        for column in self._reading.schema.optional:
            samples[column] = 0.0
        return samples

    def _count(self, batch: Batch) -> None:
        """A batch that fails is halved, down to the sample at fault, so all before it count."""
        samples = None
        try:
            samples, names = batch.parse(batch.records)
            samples = self._for_model(samples)
            # The counts and the marks in the files must agree, also after Ctrl-C.
            with uninterrupted():
                self.monitor.update(samples, names)
                marks = {it.file: list(it.mark) for it in batch.records if it.file}
                self.monitor.state.progress.update(marks)
                self.new_samples += len(names)
            return
        except (InputError, ValueError, TypeError) as error:
            if len(batch.records) == 1:
                raise InputError(_fault(batch.records[0].place, samples, error)) from error
        for half in batch.halves():
            self._count(half)

    def _save(self) -> None:
        if self._job.state:
            with uninterrupted():
                self.monitor.save(self._job.state)
        self._saved_at = time.monotonic()

    def _note(self, note: str) -> None:
        note = note if self._job.show_samples else masked(note)
        if note not in self._notes and len(self._notes) < _MOST_NOTES:
            self._notes[note] = None
            if self._tell:
                self._tell(note)


def _fault(place: str, sample: Any, error: Exception) -> str:
    cause = printable(str(error).partition("\n")[0])
    if isinstance(sample, pd.DataFrame) and len(gaps := sample.columns[sample.isna().any()]):
        return f"{place} has no value for {quoted_list(gaps)}; fill it in or remove it ({cause})"
    return f"{place}: {cause}"
