"""Whether, and how, a copy of the user's model can be trained."""

from typing import Any

from sklearn.frozen import FrozenEstimator

from stockade._util.errors import InputError
from stockade.hardening.users_model.training_copies import (
    check_copyable,
    is_booster,
    untrained,
    without_early_stop,
)


def trainable(model: Any) -> Any:
    """The model as an estimator whose clone can be trained: itself, unless it stopped early."""
    check_copyable(model)
    if is_booster(model, "lightgbm"):
        return untrained(model)
    parts = [model, *model.get_params().values()]
    if any(isinstance(part, FrozenEstimator) for part in parts):
        raise InputError(
            "a frozen model may have seen the samples that are held out; give the model inside it"
        )
    return untrained(model) if any(map(without_early_stop, parts)) else model
