"""Gives a user's model labelled samples in the form that it was trained on."""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade._util.formatting import counted, printable, quoted, quoted_list
from stockade.detectors.detector import any_detector
from stockade.detectors.input_spec import InputSpec
from stockade.detectors.libraries.scikit_learn_versions import (
    naming_versions,
    other_version_of,
    version_notes,
)
from stockade.io.formats.sparse_columns import UnknownFirstColumnError
from stockade.io.options import ReadOptions
from stockade.io.sources.files import Location
from stockade.io.tables.matching import chosen_columns
from stockade.io.tables.raw_table import RawTable
from stockade.samples.containers import take_rows
from stockade.samples.dataset import Dataset
from stockade.threat.declaration import with_one_hot_among
from stockade.threat.model import ThreatModel
from stockade.threat.rules.resolving import named_in_rules
from stockade.workflows.inputs import DataSource

# `matched` checks that the model does ignore that column.
_FROM_ZERO = "Counted columns from 0: the model ignores its column 0, and the data has all others."


def check_usable(model: Any) -> None:
    """Refuse an unfitted model, or something else altogether, before any data."""
    with naming_versions(model):
        any_detector(model)


def read_for(expected: InputSpec, source: DataSource, seed: int) -> Dataset:
    """Labelled data. The model's malicious label stands in for --malicious if the data has it."""
    schema = expected.schema()
    if not (schema.columns or schema.is_text):
        return source.read(seed)
    read = partial(
        source.read, seed, schema, first_column=first_column_for(expected, source.options)
    )
    if expected.malicious is not None and source.options.malicious is None:
        with suppress(InputError):
            return read(malicious=str(expected.malicious))
    try:
        return read()
    except UnknownFirstColumnError as error:
        if not error.fit_from_zero:
            raise
    data = read(first_column=0)
    return replace(data, notes=(*data.notes, _FROM_ZERO))


def matched(model: Any, expected: InputSpec, data: Dataset) -> Dataset:
    """What `read_for` gave, in only the model's columns, and in its order and types."""
    if data.keywords is not None and expected.names is None:
        raise InputError(
            "the model does not name its columns, so there is no telling which keywords it counts; "
            "fit it on a data frame with columns such as '/JavaScript'"
        )
    if isinstance(data.samples, pd.DataFrame):
        data = _in_columns(expected, data)
    elif isinstance(data.samples, list) and expected.width and not expected.reads_text:
        raise InputError(
            f"the model takes {counted(expected.width, 'column')}, but the samples are texts; "
            "save it in one pipeline with its vectoriser"
        )
    if other_version_of(model):
        # Here, and not deep in an attack, a failure can be put down to the versions.
        _scores(model, take_rows(data.samples, np.arange(1)))
    _check_gaps(model, expected, data)
    if _FROM_ZERO in data.notes:
        filled = sparse.hstack([data.samples[:, 1], data.samples[:, 1:]], format="csr")
        if not np.allclose(_scores(model, filled), _scores(model, data.samples), 1e-9, 0):
            raise UnknownFirstColumnError("the data")
    return replace(data, notes=(*data.notes, *version_notes(model)))


def refusal_of(sample: Any, place: str, error: Exception, optional: Collection[Any]) -> InputError:
    """The error for one sample that the model cannot score. It names the gaps, if they are why."""
    cause = printable(str(error).partition("\n")[0])
    if isinstance(sample, pd.DataFrame) and "NaN" in cause:
        gaps = [it for it in sample.columns[sample.isna().any()] if it not in optional]
        if gaps:
            cure = "fill it in or remove it"
            return InputError(f"{place} has no value for {quoted_list(gaps)}; {cure} ({cause})")
    return InputError(f"{place}: {cause}")


def _check_gaps(model: Any, expected: InputSpec, data: Dataset) -> None:
    """Refuse a gap that the model does not take, while its line is still known."""
    if not (data.gap_places and isinstance(data.samples, pd.DataFrame)):
        return
    with suppress(InputError):
        _scores(model, data.samples.iloc[list(data.gap_places)])
        return
    for row, place in data.gap_places.items():
        sample = data.samples.iloc[[row]]
        try:
            _scores(model, sample)
        except InputError as error:
            if "NaN" in str(error):
                raise refusal_of(sample, place, error, expected.schema().optional) from error


def without_unread_columns(threat: ThreatModel, data: Dataset) -> ThreatModel:
    """One threat file serves models that read different columns of the same table."""
    if sparse.issparse(data.samples):
        return threat
    read = set(map(str, getattr(data.samples, "columns", ())))
    if read and (unread := [it for it in named_in_rules(threat) if it not in read]):
        raise InputError(
            f"the threat model has rules on {quoted_list(unread)}, which the model does not take; "
            "remove those rules, or let the model take every column and drop some in a "
            "ColumnTransformer"
        )
    if isinstance(data.samples, list):
        return replace(threat, columns=None, one_hot=None)
    threat = with_one_hot_among(threat, lambda key: key if key in data.samples else None)
    if not threat.columns:
        return threat
    return replace(threat, columns={k: v for k, v in threat.columns.items() if k in data.samples})


def _in_columns(expected: InputSpec, data: Dataset) -> Dataset:
    schema, frame = expected.schema(), data.samples
    columns = list(frame.columns)
    if schema.columns or schema.is_text:
        table = RawTable(Location("the data", ()), frame)
        options = ReadOptions(label="", text=data.text_columns)
        columns = list(chosen_columns(schema, table, options).values())
    if unused := frame.columns.difference(columns, sort=False).tolist():
        note = f"Left out, since the model does not read them: {quoted_list(unused)}."
        data = replace(data, notes=(*data.notes, note))
    if schema.is_text:
        return replace(data, samples=frame[columns[0]].tolist(), text_columns=())
    is_infinite = np.isinf(frame[columns].select_dtypes("float")).any()
    if is_infinite.any():
        raise InputError(
            f"column {quoted(is_infinite.idxmax())} holds an infinite number, which the model does "
            "not take for a gap and which no attack can measure from; "
            "put a large number in its place"
        )
    samples = expected.typed(frame[columns])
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


def _scores(model: Any, samples: Any) -> Floats:
    threshold = None if hasattr(model, "classes_") else math.inf
    with naming_versions(model):
        return any_detector(model, threshold).judge(samples)[0]


def first_column_for(expected: InputSpec, options: ReadOptions) -> int | None:
    """Where svmlight files count from: as the user says, or else as `harden` recorded."""
    return expected.first_column if options.first_column is None else options.first_column
