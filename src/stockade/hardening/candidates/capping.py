"""The ways in which `harden` keeps a model to a given number of features."""

from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.svm import LinearSVC

from stockade._util import progress
from stockade._util.arrays import Ints
from stockade.defenses.exposure import spans_of
from stockade.defenses.filters import cost_to_imitate, information_gain
from stockade.defenses.selection.selector import AdversarialFeatureSelector
from stockade.hardening.candidates.baseline import trainer
from stockade.hardening.candidates.defences import try_bounds
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.search import Candidate, CandidateSearch
from stockade.threat.model import ThreatModel
from stockade.threat.reach import Reach, rule_for

# The wrapper picks at most so many features, from a pool, on a draw of the samples.
_MOST_SELECTED, _POOL, _SAMPLES = 300, 500, 2000
_FOLDS = 3
_SVM = LinearSVC(C=0.1, random_state=0)


def most_informative(front: FeatureSet, size: int) -> FeatureSet:
    return front.mapped(
        lambda stage: stage.narrowed(_best(information_gain(stage.features, stage.labels), size))
    )


def try_selection(bench: CandidateSearch, front: FeatureSet, size: int) -> None:
    """The security filter and the wrapper, each under a plain and a bounded SVM."""
    if front.folds[0].reach is None:
        return
    filtered = front.mapped(
        lambda stage: stage.narrowed(_best(_security_scores(bench, stage), size))
    )
    bench.enter(Candidate("security filter", {"features": size}, filtered, trainer(_SVM)))
    try_bounds(bench, filtered, "security filter", features=size)
    fewest = min(np.unique(it.labels, return_counts=True)[1].min() for it in front.folds)
    if size > _MOST_SELECTED or fewest < 2 * _FOLDS:
        bench.notes.append(
            f"Adversarial selection was not tried: it takes at most {_MOST_SELECTED} features, "
            f"and at least {2 * _FOLDS} samples of each class in a fold."
        )
        return
    # The paper's three values, from the middle one on.
    has_room = _try_wrapper(bench, front, size, 0.5)
    _try_wrapper(bench, front, size, 0.9 if has_room else 0.1)


def _try_wrapper(bench: CandidateSearch, front: FeatureSet, size: int, weight: float) -> bool:
    """Whether any of these candidates qualifies. One run gives the smaller size too."""
    order, first = cache(partial(_selected, bench, size, weight)), len(bench.entries)
    for count in dict.fromkeys((-(-size // 2), size)):
        narrow = front.mapped(partial(lambda count, it: it.narrowed(order(it)[:count]), count))
        shown = {"features": count, "λ": weight}
        bench.enter(Candidate("adversarial selection", shown, narrow, trainer(_SVM)))
    try_bounds(bench, narrow, "adversarial selection", **shown)
    return any(bench.qualifies(entry.trial) for entry in bench.entries[first:])


def _selected(bench: CandidateSearch, size: int, weight: float, stage: FoldFeatures) -> Ints:
    assert stage.reach is not None
    goal, features, labels = bench.goal, stage.features, stage.labels
    pool = np.sort(_best(information_gain(features, labels), max(_POOL, 2 * size)))
    rows = _drawn(labels, goal.seed)
    selector = AdversarialFeatureSelector(
        _SVM,
        size,
        security_weight=weight,
        threat=_threat_on_features(stage.reach.take(pool), features[:, pool], goal.threat),
        cv=_FOLDS,
        budget=goal.budget,
        malicious=bench.malicious,
        random_state=goal.seed,
    )
    with progress.shown_by(None):
        selector.fit(features[rows][:, pool], labels[rows], groups=rows)
    return np.asarray(pool[selector.path_["column"]])


def _drawn(labels: Any, seed: int) -> Ints:
    """Of each class, up to half of the draw."""
    order = np.random.default_rng(seed).permutation(len(labels))
    return np.concatenate([order[labels[order] == it][: _SAMPLES // 2] for it in np.unique(labels)])


def _threat_on_features(reach: Reach, features: Any, threat: ThreatModel) -> ThreatModel:
    """Under l0, the price to cross a feature's range; otherwise that of a unit."""
    is_l0 = threat.norm == "l0"
    with np.errstate(divide="ignore", invalid="ignore"):
        prices = (spans_of(features) if is_l0 else 1) / np.array([reach.rise, reach.fall])
    rules = (rule_for(*pair) for pair in np.maximum(prices, 1e-9).T.tolist())
    return ThreatModel(threat.norm, columns=dict(enumerate(rules)))


def _security_scores(bench: CandidateSearch, stage: FoldFeatures) -> Any:
    assert stage.reach is not None
    features, labels = stage.features, stage.labels
    costs = cost_to_imitate(features, labels == bench.malicious, stage.reach, bench.goal.budget)
    return information_gain(features, labels) * costs


def _best(scores: Any, count: int) -> Ints:
    return np.argsort(-scores, kind="stable")[:count]
