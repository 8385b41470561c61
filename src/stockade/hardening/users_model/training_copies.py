"""Untrained copies of a user's model, which can be trained on samples and labels alone."""

from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from stockade._util.errors import InputError
from stockade.detectors.libraries import clonable, library_of, library_of_booster


def untrained(model: Any) -> Any:
    """A clone of an estimator or bare booster. Frozen parts thaw, so that they learn anew.

    A part that stopped early, on validation data that we lack, trains as many rounds as it kept.
    """
    if library := library_of_booster(model):
        return library.wrapper_like(model)
    if isinstance(model, FrozenEstimator):
        return untrained(model.estimator)
    copy = clone(model := clonable(model))
    copy.set_params(**without_early_stop(model))
    thawed: tuple[str, ...] = ()
    for name, part in sorted(model.get_params().items()):
        if name.startswith(thawed):
            continue
        if isinstance(part, FrozenEstimator):
            thawed += (f"{name}__",)
            copy.set_params(**{name: untrained(part)})
        elif settings := without_early_stop(part):
            copy.set_params(**{f"{name}__{key}": value for key, value in settings.items()})
    return copy


def check_copyable(model: Any) -> None:
    """Refuse a model of which `untrained` cannot make a faithful copy."""
    is_estimator = hasattr(model, "fit") and hasattr(model, "get_params")
    library = library_of_booster(model)
    if not (is_estimator or (library and library.records_training)):
        raise InputError(
            f"hardening trains copies of the model, and a {type(model).__name__} does not say how "
            "it was trained; give a scikit-learn estimator or a booster"
        )


def without_early_stop(part: Any) -> dict[str, Any]:
    """The settings that let this part of a model train without validation data."""
    return library_of(part).without_early_stop(part)


def trainable(model: Any) -> Any:
    """The model as an estimator whose clone can be trained: itself, unless it stopped early."""
    check_copyable(model)
    if library_of_booster(model):
        return untrained(model)
    parts = [model, *model.get_params().values()]
    if any(isinstance(part, FrozenEstimator) for part in parts):
        raise InputError(
            "a frozen model may have seen the samples that are held out; give the model inside it"
        )
    is_ready = clonable(model) is model and not any(map(without_early_stop, parts))
    return model if is_ready else untrained(model)
