"""`stockade classify`: from a model and unlabelled files to a score and a label for each sample."""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from stockade._util import progress
from stockade._util.formatting import counted, quoted
from stockade.detectors.detector import Detector
from stockade.detectors.libraries.categories import respelled
from stockade.detectors.libraries.scikit_learn_versions import naming_versions, version_notes
from stockade.io.unlabelled.read import SampleReader
from stockade.io.unlabelled.samples import Unlabelled
from stockade.report.spreadsheets import inert_cell
from stockade.workflows.scoring import SavedModel, ScoringJob

_FORMAT = 1


class Scored(NamedTuple):
    """One sample. If it could not be read, it has a `fault` in place of a score and a label."""

    name: str
    score: float | None = None
    label: Any = None
    fault: str | None = None


class Classification:
    """One run of the command. It holds only a batch at a time.

    After `write`, `notes` says what was assumed, and `faults` why samples have no score.
    """

    def __init__(self, job: ScoringJob) -> None:
        self._paths, self._saved = job.paths, SavedModel(job)
        self._detector = Detector(self._saved.model, self._saved.malicious, job.threshold)
        self._unknown_categories: Counter[Any] = Counter()
        self.notes: dict[str, None] = {}
        self.faults: list[str] = []

    def write(self, as_csv: IO[str] | None, as_json: IO[str] | None) -> None:
        """Score every sample, in the order of the input, into either file or both."""
        writer = as_csv and csv.writer(as_csv, lineterminator="\n")
        if writer:
            writer.writerow(("name", "score", "label"))
        if as_json:
            head: dict[str, Any] = {
                "format": _FORMAT,
                "threshold": float(self._detector.threshold),
                "malicious_label": self._saved.malicious,
            }
            if split := self._detector.classes:
                benign = [split.labels[at] for at in split.benign]
                head |= {"malicious_label": None, "benign_labels": benign}
            as_json.write(json.dumps(head, allow_nan=False)[:-1] + ', "samples": [')
        labels = {label: inert_cell(label) for label in (None, *self._saved.classes)}
        for number, batch in enumerate(self._batches()):
            if writer:
                writer.writerows((inert_cell(it.name), it.score, labels[it.label]) for it in batch)
            if as_json:
                records = json.dumps([it._asdict() for it in batch], allow_nan=False)
                as_json.write(", " * bool(number) + records[1:-1])
        if as_json:
            as_json.write(f'], "notes": {json.dumps(list(self.notes))}}}\n')

    def _batches(self) -> Iterator[list[Scored]]:
        saved = self._saved
        reader = SampleReader(
            saved.schema, saved.options, self.notes.setdefault, keeps_unreadable=True
        )
        with progress.task("Scoring samples") as advance:
            for batch in reader.batches(self._paths):
                yield from saved.apply(
                    self._scored, replace(batch, samples=saved.typed(batch.samples))
                )
                self._count_unknown_categories(batch.samples)
                advance(len(batch))
        for name, count in self._unknown_categories.items():
            self.notes.setdefault(
                f"Column {quoted(name)} has {counted(count, 'cell')} with a category that the "
                "model does not list."
            )
        self.notes |= dict.fromkeys(version_notes(saved.model))

    def _scored(self, batch: Unlabelled) -> list[Scored]:
        saved = self._saved
        with naming_versions(saved.model):
            scores, flagged = self._detector.judge(batch.samples)
            labels = self._detector.labels(batch.samples, flagged)
        # Neither JSON nor a spreadsheet has an infinite number.
        scored = list(map(Scored, batch.names, np.nan_to_num(scores).tolist(), labels))
        for at, fault in enumerate(batch.faults):
            if fault:
                scored[at] = Scored(batch.names[at], fault=fault)
                self.faults.append(f"{batch.names[at]} has no score: {fault}")
        return scored

    def _count_unknown_categories(self, samples: Any) -> None:
        """Count the cells that a model silently takes as unknown, such as "Web" for "web"."""
        if not isinstance(samples, pd.DataFrame):
            return
        for position, known in self._saved.expected.categories.items():
            if any(isinstance(value, str) for value in known):
                column = respelled(samples.iloc[:, position], known).dropna()
                self._unknown_categories += Counter({column.name: int((~column.isin(known)).sum())})
