"""The baseline where the user gives no model: logistic regression, tuned for clean detection."""

from stockade.evaluation.metrics import partial_auc
from stockade.hardening.feature_sets import FeatureSet
from stockade.hardening.search import BASELINE, Candidate, CandidateSearch, CrossValidated, trainer
from stockade.models.recipes import RECIPES

_C_VALUES = (0.01, 0.1, 1.0, 10.0, 100.0)


def best_logistic(search: CandidateSearch, feature_set: FeatureSet) -> CrossValidated:
    """Logistic regression with the C that detects most. The partial AUC breaks ties."""
    template = RECIPES["lr"](feature_set.folds[0].all_features, search.options.seed)
    is_malicious = search.folds.is_malicious

    def merit(model: CrossValidated) -> tuple[float, float]:
        scores = model.predictions.scores
        return model.detection, partial_auc(scores[is_malicious], scores[~is_malicious])

    name = {"model": "logistic regression"}
    candidates = (
        Candidate(BASELINE, {**name, "C": C}, feature_set, trainer(template, C=C))
        for C in _C_VALUES
    )
    return max(map(search.cross_validate, candidates), key=merit)
