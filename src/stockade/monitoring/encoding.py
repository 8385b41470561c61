"""Samples as named numbers, for an ensemble to learn from and to show which columns have moved."""

from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Floats
from stockade.models.recipes import featuriser
from stockade.samples.containers import is_frame, is_numeric
from stockade.samples.foreign import as_pandas
from stockade.threat.containers.wrapping import container_of


def fitted_encoder(samples: Any) -> Any:
    """A transformer from such samples to a matrix without gaps."""
    is_plain_array = isinstance(samples, np.ndarray) and samples.dtype.kind in "biuf"
    if is_plain_array or (is_frame(samples) and is_numeric(samples)):
        return _Standardiser(samples)
    table = container_of(samples)
    return featuriser(samples, [table.name(column) for column in table.texts]).fit(samples)


class _Standardiser:
    """Standardises plain numbers. scikit-learn's checks would take longer than a linear model."""

    def __init__(self, samples: Any) -> None:
        frame = pd.DataFrame(as_pandas(samples)).astype(float).replace([np.inf, -np.inf], np.nan)
        self._names, self._means = frame.columns, frame.mean().fillna(0).to_numpy()
        deviations = frame.std().to_numpy()
        self._scales = 1 / np.where(deviations > 0, deviations, 1)

    def transform(self, samples: Any) -> Floats:
        numbers = np.asarray(samples, dtype=float) - self._means
        numbers *= self._scales
        numbers[np.isnan(numbers)] = 0
        return np.asarray(numbers)

    def get_feature_names_out(self, _: None) -> Any:
        return self._names
