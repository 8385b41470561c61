"""Models that are harder to evade, as scikit-learn estimators."""

from stockade.defenses.boosting.estimator import RobustBoostingClassifier
from stockade.defenses.filters import information_gain, security_score
from stockade.defenses.monotone import MonotoneClassifier, monotone_constraints
from stockade.defenses.retraining import EvasionRetrainer
from stockade.defenses.selection.selector import AdversarialFeatureSelector
from stockade.models.any_of import AnyOf
from stockade.models.bounded import BoundedLinearSVC
from stockade.models.designs import OneClassDetector
from stockade.models.hidden import HiddenFeatureClassifier
from stockade.models.multiple_instance.estimator import MultipleInstanceLR
from stockade.models.normalizer.estimator import TextNormalizer
from stockade.models.passage.estimator import PassageClassifier
from stockade.models.subspaces import SubspaceEnsemble

__all__ = [
    "AdversarialFeatureSelector",
    "AnyOf",
    "BoundedLinearSVC",
    "EvasionRetrainer",
    "HiddenFeatureClassifier",
    "MonotoneClassifier",
    "MultipleInstanceLR",
    "OneClassDetector",
    "PassageClassifier",
    "RobustBoostingClassifier",
    "SubspaceEnsemble",
    "TextNormalizer",
    "information_gain",
    "monotone_constraints",
    "security_score",
]
