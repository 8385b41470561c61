"""The security filter: keep the features that tell most and cost an attacker most to imitate."""

from sklearn.svm import LinearSVC

from stockade.defenses.filters import cost_to_imitate
from stockade.hardening.candidate import Candidate, trainer
from stockade.hardening.candidates.bounded_weights import tune_bounds
from stockade.hardening.candidates.inputs import CandidateInputs
from stockade.hardening.feature_sets import FoldFeatures, highest
from stockade.hardening.search import CandidateSearch

_NAME = "security filter"
PLAIN_SVM = LinearSVC(C=0.1, random_state=0)


def try_security_filter(search: CandidateSearch, inputs: CandidateInputs) -> None:
    """Try the security filter with a plain and a bounded SVM, if `max_features` is set."""
    if inputs.uncut is None or inputs.uncut.folds[0].reach is None:
        return
    size, budget = int(inputs.feature_set.width), search.options.budget

    def filtered(fold: FoldFeatures) -> FoldFeatures:
        assert fold.reach is not None
        features, labels = fold.features, fold.labels
        costs = cost_to_imitate(features, labels == search.malicious, fold.reach, budget)
        return fold.narrowed(highest(fold.information_gain() * costs, size))

    feature_set = inputs.uncut.mapped(filtered)
    search.try_candidate(Candidate(_NAME, {"features": size}, feature_set, trainer(PLAIN_SVM)))
    tune_bounds(search, feature_set, _NAME, features=size)
