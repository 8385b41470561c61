"""Gives a user's model its samples in the form that it was trained on."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade._util.formatting import counted, quoted, quoted_list
from stockade.detectors.detector import Detector, classes_of
from stockade.detectors.input_spec import InputSpec
from stockade.evaluation.metrics import partial_auc
from stockade.models.storage.versions import naming_versions, other_version_of, version_notes
from stockade.samples.containers import take_rows
from stockade.samples.dataset import Dataset
from stockade.threat.model import ThreatModel
from stockade.workflows.inputs import DataSource


def check_usable(model: Any) -> None:
    """Refuse an unfitted or many-class model, or something else altogether, before any data."""
    with naming_versions(model):
        classes = classes_of(model)
        Detector(model, classes[0] if classes else None)


def read_for(expected: InputSpec, source: DataSource, seed: int) -> Dataset:
    """Labelled data. The model's malicious label stands in for --malicious if the data has it."""
    if expected.malicious is not None and source.paths and source.options.malicious is None:
        options = replace(source.options, malicious=str(expected.malicious))
        with suppress(InputError):
            return _read_inputs(expected, replace(source, options=options), seed)
    return _read_inputs(expected, source, seed)


def _read_inputs(expected: InputSpec, source: DataSource, seed: int) -> Dataset:
    schema = expected.schema()
    inputs = {name: schema.categories.get(name, frozenset()) for name in schema.names}
    try:
        return source.read(seed, inputs, schema.numbers)
    except InputError:
        certain = {name: known for name, known in inputs.items() if "_" not in name}
        if not expected.joins_words or certain == inputs:
            raise
        return source.read(seed, certain, schema.numbers)


def matched(model: Any, expected: InputSpec, data: Dataset) -> Dataset:
    """The samples in the model's columns, order and types."""
    data = _in_columns(model, expected, data)
    if other_version_of(model):
        # Here, and not deep in an attack, a failure can be put down to the versions.
        _scores(model, take_rows(data.samples, np.arange(1)))
    return replace(data, notes=(*data.notes, *version_notes(model)))


def _in_columns(model: Any, expected: InputSpec, data: Dataset) -> Dataset:
    if data.keywords is not None and expected.names is None:
        raise InputError(
            "the model does not name its columns, so there is no telling which keywords it counts; "
            "fit it on a data frame with columns such as '/JavaScript'"
        )
    if isinstance(data.samples, pd.DataFrame):
        return _one_text(data) if expected.reads_text else _columns(expected, data)
    if sparse.issparse(data.samples):
        return _widened(model, expected, data)
    if expected.width and not expected.reads_text:
        raise InputError(
            f"the model takes {counted(expected.width, 'column')}, but the samples are texts; "
            "save it in one pipeline with its vectoriser"
        )
    return data


def without_unread_columns(threat: ThreatModel, data: Dataset) -> ThreatModel:
    """One threat file serves models that read different columns of the same table."""
    if sparse.issparse(data.samples) or not threat.columns:
        return threat
    if isinstance(data.samples, list):
        return replace(threat, columns=None)
    return replace(threat, columns={k: v for k, v in threat.columns.items() if k in data.samples})


def _one_text(data: Dataset) -> Dataset:
    if len(data.text_columns) != 1:
        raise InputError(
            f"the model reads one text, but the data has the columns {quoted_list(data.samples)}; "
            "choose one with --text, and leave out other texts with --drop"
        )
    texts = data.samples[data.text_columns[0]].tolist()
    return replace(_using(data, list(data.text_columns)), samples=texts, text_columns=())


def _columns(expected: InputSpec, data: Dataset) -> Dataset:
    present = list(data.samples.columns)
    if expected.names is not None:
        by_name = {name.replace(" ", "_"): name for name in present if expected.joins_words}
        by_name |= {name: name for name in present}
        if missing := [name for name in expected.names if name not in by_name]:
            raise InputError(f"the model needs columns that the data lacks: {quoted_list(missing)}")
        data = _using(data, [by_name[name] for name in expected.names])
    elif expected.width not in (None, len(present)):
        raise InputError(
            f"the model takes {expected.width} unnamed columns, but the data has {len(present)} "
            f"({quoted_list(present)}); --drop leaves one out"
        )
    if expected.takes_infinity and (
        names := [it for it in data.had_infinity if it in data.samples]
    ):
        raise InputError(
            f"column {quoted(names[0])} holds an infinite number, which the model does not take "
            "for a gap and which no attack can measure from; put a large number in its place"
        )
    samples = expected.typed(data.samples)
    # An attacker may use every category, so a proof needs them all.
    expected.check_named(samples)
    if expected.needs_category_type:
        _check_numbers(samples)
    return replace(data, samples=samples)


def _check_numbers(samples: pd.DataFrame) -> None:
    """A booster takes only numbers and categories, and does not say how dates became numbers."""
    for name, column in samples.items():
        if column.dtype.kind in "biuf" or column.dtype == "category" or not column.count():
            continue
        raise InputError(
            f"the model reads column {quoted(name)} as numbers, but it holds "
            f"{quoted(str(column.dropna().iloc[0]))}; save the table as the model was trained on "
            "it, with dates and other derived columns already converted"
        )


def _using(data: Dataset, columns: list[str]) -> Dataset:
    unused = data.samples.columns.difference(columns, sort=False).tolist()
    notes = [f"Left out, since the model does not read them: {quoted_list(unused)}."] * bool(unused)
    return replace(data, samples=data.samples[columns], notes=(*data.notes, *notes))


def _widened(model: Any, expected: InputSpec, data: Dataset) -> Dataset:
    """An svmlight file shows neither its empty columns nor whether it counts from 0 or 1."""
    rows, width = data.samples, expected.width
    if width is None or width == rows.shape[1]:
        return data
    if width < rows.shape[1]:
        raise InputError(f"the model takes {width} columns, but the data has {rows.shape[1]}")

    def placed(first: int) -> Any:
        return type(rows)((rows.data, rows.indices + first, rows.indptr), (len(data), width))

    if data.first_column == 0 or expected.first_column == 1:
        return replace(data, samples=placed(0))
    from_zero = replace(data, samples=placed(1), first_column=0)
    if expected.first_column == 0:
        return from_zero
    # LightGBM and XGBoost, reading such a file themselves, keep an empty column 0.
    if _separation(model, placed(1), data) > _separation(model, placed(0), data):
        note = "Gave the model an empty column 0, since its scores fit the labels better that way."
        return replace(from_zero, notes=(*data.notes, note))
    return replace(data, samples=placed(0))


def _separation(model: Any, samples: Any, data: Dataset) -> float:
    scores = _scores(model, samples)
    return abs(partial_auc(scores[data.is_malicious], scores[~data.is_malicious], 1.0) - 0.5)


def _scores(model: Any, samples: Any) -> Floats:
    classes = classes_of(model)
    threshold = None if hasattr(model, "classes_") else math.inf
    with naming_versions(model):
        return Detector(model, classes[-1] if classes else None, threshold).judge(samples)[0]
