"""What a model file may hold without the user's word for it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stockade.errors import InputError

_TREE = "sklearn.tree._tree.Tree"
_HISTOGRAM_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
# What fitted models hold beyond the types that skops trusts by itself, as exact names by module.
# SciPy's distributions stay out: restoring one passes a string from the file to `exec`.
_TRUSTED_IN_MODULE = {
    "collections": "OrderedDict",
    "functools": "partial",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier",
    "numpy": "dtype",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif",
    "sklearn.metrics._classification": (
        "accuracy_score balanced_accuracy_score brier_score_loss f1_score fbeta_score log_loss "
        "matthews_corrcoef precision_score recall_score"
    ),
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": (
        "GroupKFold GroupShuffleSplit KFold PredefinedSplit RepeatedKFold RepeatedStratifiedKFold "
        "ShuffleSplit StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit"
    ),
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
    "stockade.defenses.filters": "information_gain security_score",
    "stockade.defenses.monotone": "MonotoneClassifier",
    "stockade.defenses.retraining": "EvasionRetrainer",
    "stockade.defenses.selection.selector": "AdversarialFeatureSelector",
    "stockade.models.bounded": "BoundedLinearSVC",
    "stockade.models.multiple_instance.estimator": "MultipleInstanceLR",
    "stockade.models.designs": "OneClassDetector",
    "stockade.models.hidden": "Columns HiddenFeatureClassifier",
    "stockade.models.subspaces": "SubspaceEnsemble",
    "stockade.threat.model": "ThreatModel",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBClassifier XGBRFClassifier",
}
TRUSTED_TYPES = {_TREE, _HISTOGRAM_TREE} | {
    f"{module}.{name}" for module, names in _TRUSTED_IN_MODULE.items() for name in names.split()
}


def check_trees(model: Any) -> None:
    """scikit-learn follows a tree's indices unchecked, which is why skops distrusts trees."""
    for part, width in _parts(model, 0, set()):
        kind = f"{type(part).__module__}.{type(part).__name__}"
        if kind == _TREE:
            left, right, column = part.children_left, part.children_right, part.feature
            splits = np.flatnonzero(left != -1)
        elif kind == _HISTOGRAM_TREE:
            left, right, column = (part.nodes[it] for it in ("left", "right", "feature_idx"))
            splits = np.flatnonzero(part.nodes["is_leaf"] == 0)
        else:
            continue
        # Children follow their parents, so no path can loop.
        children, columns = np.array([left[splits], right[splits]]), column[splits]
        leads_on = ((splits < children) & (children < len(left))).all()
        if not (len(left) and leads_on and ((columns >= 0) & (columns < width)).all()):
            raise InputError("the model holds a damaged tree")


def parts_of(model: Any) -> list[Any]:
    """Every object in a model, once."""
    return [part for part, _ in _parts(model, 0, set())]


def _parts(thing: Any, width: int, seen: set[int]) -> Iterator[tuple[Any, int]]:
    """Every object in a model, with how many columns the nearest estimator around it takes."""
    if id(thing) in seen or isinstance(thing, str | int | float | np.generic | type):
        return
    seen.add(id(thing))
    yield thing, width
    members = thing if isinstance(thing, dict) else getattr(thing, "__dict__", {})
    inner = list(members.values())
    if isinstance(thing, list | tuple):
        inner += thing
    elif isinstance(thing, np.ndarray) and thing.dtype == object:
        inner += thing.flat
    for part in inner:
        yield from _parts(part, members.get("n_features_in_", width), seen)
