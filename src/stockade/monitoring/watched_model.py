"""The model under watch: its verdicts, its hidden part, and samples in its order of columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from stockade._util.errors import InputError, failing_as
from stockade._util.formatting import quoted_list
from stockade.detectors.detector import Detector, ScoringError
from stockade.detectors.input_spec import samples_for
from stockade.detectors.pipeline.parts import model_parts, unwrap
from stockade.models.hidden import HiddenFeatureClassifier
from stockade.samples.containers import as_container, column_names, take_columns
from stockade.samples.foreign import as_pandas


@dataclass(frozen=True)
class WatchedModel:
    """A model, with the `malicious` label and `threshold` that the user gave, if any."""

    model: Any
    malicious: Any = None
    threshold: float | None = None

    def detector(self) -> Detector:
        """Where the labels do not say which class is malicious, the model may have recorded it."""
        try:
            return Detector(self.model, self.malicious, self.threshold)
        except InputError:
            parts = model_parts(self.model)
            cutoff, named = parts.cutoff, getattr(parts.head, "malicious", None)
            recorded = cutoff.positive if cutoff else named
            if self.malicious is not None or recorded is None:
                raise
            return Detector(self.model, recorded, self.threshold)


@dataclass(frozen=True)
class HiddenParts:
    """A model's transformers, the classifier behind them, and that without any threshold."""

    steps: tuple[Any, ...]
    answering: Any
    hiding: HiddenFeatureClassifier


def hidden_parts(model: Any) -> HiddenParts | None:
    """The parts of a model that hides features; None for any other."""
    outer = unwrap(model, HiddenFeatureClassifier)
    head = outer.head
    if isinstance(head, FixedThresholdClassifier | TunedThresholdClassifierCV):
        head = getattr(head, "estimator_", head.estimator)
    is_hiding = isinstance(head, HiddenFeatureClassifier)
    return HiddenParts(outer.steps, outer.head, head) if is_hiding else None


def with_columns(model: Any, X: Any, columns: Any = None) -> Any:
    """The samples as a container. A data frame gets these columns, or else the model's."""
    X = as_container(X, model)
    columns = getattr(model, "feature_names_in_", None) if columns is None else columns
    names = column_names(X)
    if columns is not None and names is not None and names != list(columns):
        if missing := [name for name in columns if name not in names]:
            raise InputError(f"the samples lack the columns {quoted_list(missing)}")
        X = take_columns(X, pd.Index(names).get_indexer_for(columns))
    return samples_for(model, X)


@contextmanager
def explaining_failure(samples: Any) -> Iterator[None]:
    """Turn a failure on these samples into a `ScoringError`. If infinity caused it, say where."""
    try:
        with failing_as("the model cannot score the samples", ScoringError):
            yield
    except InputError as error:
        if "infinit" not in str(error) or not (columns := _infinite_columns(samples)):
            raise
        raise ScoringError(
            f"cannot score the samples: column {columns[0]!r} holds an infinite value"
        ) from error


def _infinite_columns(samples: Any) -> list[Any]:
    if sparse.issparse(samples):
        cells = samples.tocoo()
        return list(cells.col[np.isinf(cells.data)].tolist())
    frame = pd.DataFrame(as_pandas(samples))
    return list(frame.columns[frame.isin([np.inf, -np.inf]).any()].tolist())
