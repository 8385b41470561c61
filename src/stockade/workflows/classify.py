"""`stockade classify`: from a model and unlabelled files to a score and a label for each sample."""

import csv
import io
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.errors import InputError
from stockade._util.formatting import counted, quoted
from stockade.detectors.detector import Detector, classes_of
from stockade.detectors.input_spec import InputSpec, input_spec_of
from stockade.detectors.libraries.categories import respelled
from stockade.io.options import ReadOptions
from stockade.io.schema import Each
from stockade.io.unlabelled import Unlabelled, read_unlabelled
from stockade.models.storage.files import read_model
from stockade.models.storage.versions import naming_versions, version_notes
from stockade.report.spreadsheets import inert_cell
from stockade.samples.labels import malicious_label
from stockade.workflows.matching import check_usable

_FORMAT = 1


@dataclass(frozen=True)
class ClassifyJob:
    """The options of `stockade classify`."""

    model: Path
    paths: tuple[Path, ...]
    options: ReadOptions = field(default_factory=ReadOptions)
    trust_pickle: bool = False
    threshold: float | None = None
    each: str | None = None
    first_column: int | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise InputError(f"--threshold must be a finite number, not {self.threshold:g}")
        if self.each not in (None, *Each):
            raise InputError(f"--each must be line or file, not {self.each!r}")
        if self.first_column not in (None, 0, 1):
            raise InputError(f"--first-column must be 0 or 1, not {self.first_column}")

    def first_column_for(self, expected: InputSpec) -> int | None:
        return expected.first_column if self.first_column is None else self.first_column


@dataclass(frozen=True)
class Scored:
    """One sample. If it could not be read, it has a `fault` in place of a score and a label."""

    name: str
    score: float | None = None
    label: Any = None
    fault: str | None = None


@dataclass(frozen=True)
class Classification:
    """Every sample, in the order of the input."""

    threshold: float
    malicious_label: Any
    samples: list[Scored]
    notes: tuple[str, ...]

    def as_csv(self) -> str:
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(("name", "score", "label"))
        writer.writerows(
            (inert_cell(it.name), it.score, inert_cell(it.label)) for it in self.samples
        )
        return table.getvalue()

    def as_json(self) -> str:
        return json.dumps({"format": _FORMAT, **asdict(self)}, allow_nan=False) + "\n"


def open_model(job: ClassifyJob) -> tuple[Any, InputSpec, list[Any], Any]:
    """The model, what it expects, its classes, and the malicious one."""
    model = read_model(job.model, job.trust_pickle)
    check_usable(model)
    classes = classes_of(model) or [0, 1]
    expected = input_spec_of(model)
    named = expected.malicious if job.options.malicious is None else job.options.malicious
    try:
        return model, expected, classes, malicious_label(classes, named)
    except InputError as error:
        raise InputError(f"the model's classes: {error}") from None


def run_classify(job: ClassifyJob) -> Classification:
    model, expected, classes, malicious = open_model(job)
    [benign] = [label for label in classes if label != malicious]
    each, first = Each(job.each) if job.each else None, job.first_column_for(expected)
    schema = replace(expected.schema(classes), takes_infinity=expected.takes_infinity)
    read = read_unlabelled(job.paths, schema, job.options, each, first)
    detector = Detector(model, malicious, job.threshold)
    with naming_versions(model):
        verdicts = iter(_verdicts(detector, expected, read))
    samples = []
    for position, name in enumerate(read.names):
        if position in read.faults:
            samples.append(Scored(name, fault=read.faults[position]))
        else:
            score, is_flagged = next(verdicts)
            samples.append(Scored(name, score, malicious if is_flagged else benign))
    notes = (*read.notes, *_unknown_categories(expected, read.samples), *version_notes(model))
    return Classification(float(detector.threshold), malicious, samples, notes)


def _unknown_categories(expected: InputSpec, samples: Any) -> Iterator[str]:
    """A model takes "Web" for "web" no more than for any other stranger, and does not say so."""
    if not isinstance(samples, pd.DataFrame):
        return
    for position, known in expected.categories.items():
        if any(isinstance(value, str) for value in known):
            column = respelled(samples.iloc[:, position], known).dropna()
            if count := int((~column.isin(known)).sum()):
                yield (
                    f"Column {quoted(column.name)} has {counted(count, 'cell')} with a category "
                    "that the model does not list."
                )


def _verdicts(
    detector: Detector, expected: InputSpec, read: Unlabelled
) -> list[tuple[float, bool]]:
    if len(read.faults) == len(read.names):
        return []
    is_table = isinstance(read.samples, pd.DataFrame)
    scores, flagged = detector.judge(expected.typed(read.samples) if is_table else read.samples)
    # Neither JSON nor a spreadsheet has an infinite number.
    return list(zip(np.nan_to_num(scores).tolist(), flagged.tolist(), strict=True))
