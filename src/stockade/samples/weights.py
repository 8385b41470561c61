"""Sample weights: checking them, and counting by them."""

from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade._util.errors import InputError


def checked_weights(sample_weight: Any, count: int) -> Floats:
    """A weight for each of `count` samples. Without any, each weighs 1."""
    if sample_weight is None:
        return np.ones(count)
    try:
        weights = np.asarray(sample_weight, dtype=float)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers") from None
    if weights.shape != (count,):
        raise InputError(
            f"sample_weight must have one number for each of the {count:,} samples, "
            f"but its shape is {weights.shape}"
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("each sample_weight must be a finite number, 0 or more")
    if not weights.any():
        raise InputError("every sample_weight is zero")
    return weights


def class_wise_weights(sample_weight: Any, y: Any) -> Floats:
    """As `checked_weights`, where each class of the labels `y` needs some weight."""
    weights = checked_weights(sample_weight, len(y))
    if len(np.unique(y[weights > 0])) < len(np.unique(y)):
        raise InputError("every sample of one class has a sample_weight of zero")
    return weights


def first_beyond(weights: Floats, share: float) -> int:
    """The first sample at which the weights so far exceed this share of all; else the last."""
    so_far = np.cumsum(weights)
    beyond = np.searchsorted(so_far, (share + 1e-12) * so_far[-1], "right")
    return int(min(beyond, so_far.argmax()))
