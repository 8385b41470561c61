"""What a model file may hold without the user's word for it."""

from stockade.detectors.libraries import LIBRARIES

# Saved models record these paths, so the classes cannot move. Each adapter lists its library's.
_OUR_TYPES = {
    "stockade.defenses.boosting.estimator": "RobustBoostingClassifier",
    "stockade.defenses.filters": "information_gain security_score",
    "stockade.defenses.monotone": "MonotoneClassifier",
    "stockade.defenses.retraining": "EvasionRetrainer",
    "stockade.defenses.selection.selector": "AdversarialFeatureSelector",
    "stockade.hardening.users_model.own_words": "OwnWords",
    "stockade.models.any_of": "AnyOf",
    "stockade.models.normalizer.estimator": "TextNormalizer",
    "stockade.models.passage.estimator": "PassageClassifier",
    "stockade.models.bounded": "BoundedLinearSVC",
    "stockade.models.multiple_instance.estimator": "MultipleInstanceLR",
    "stockade.models.designs": "OneClassDetector",
    "stockade.models.hidden": "Columns HiddenFeatureClassifier",
    "stockade.models.subspaces": "SubspaceEnsemble",
    "stockade.models.words": "cut_words",
    "stockade.threat.model": "ThreatModel",
}
TRUSTED_TYPES = {
    f"{module}.{name}"
    for types in (_OUR_TYPES, *(library.trusted_types for library in LIBRARIES))
    for module, names in types.items()
    for name in names.split()
}
