"""What a model file may hold without the user's word for it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

# What fitted models hold beyond the types that skops trusts by itself, as exact names by module.
# SciPy's distributions stay out: restoring one passes a string from the file to `exec`.
# skops distrusts trees for their indices, which `damage.py` checks.
_TRUSTED_IN_MODULE = {
    "collections": "OrderedDict",
    "functools": "partial",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier",
    "numpy": "dtype",
    "scipy.sparse._csc": "csc_array csc_matrix",
    "scipy.sparse._csr": "csr_array csr_matrix",
    "sklearn._loss._loss": "CyExponentialLoss CyHalfBinomialLoss CyHalfMultinomialLoss",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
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
    "sklearn.tree._tree": "Tree",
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
TRUSTED_TYPES = {
    f"{module}.{name}" for module, names in _TRUSTED_IN_MODULE.items() for name in names.split()
}


def parts_of(model: Any) -> list[Any]:
    """Every object in a model, once."""
    return list(_parts(model, set()))


def _parts(thing: Any, seen: set[int]) -> Iterator[Any]:
    if id(thing) in seen or isinstance(thing, str | int | float | np.generic | type):
        return
    seen.add(id(thing))
    yield thing
    inner = list((thing if isinstance(thing, dict) else getattr(thing, "__dict__", {})).values())
    if isinstance(thing, list | tuple):
        inner += thing
    elif isinstance(thing, np.ndarray) and thing.dtype == object:
        inner += thing.flat
    for part in inner:
        yield from _parts(part, seen)
