"""Adversarial feature selection: pick features one by one, for accuracy and hardness together."""

from functools import cache, partial
from typing import Any

import numpy as np

from stockade._util import progress
from stockade._util.arrays import Ints
from stockade.defenses.exposure import spans_of
from stockade.defenses.selection.selector import AdversarialFeatureSelector
from stockade.hardening.candidate import Candidate, trainer
from stockade.hardening.candidates.bounded_weights import tune_bounds
from stockade.hardening.candidates.inputs import CandidateInputs
from stockade.hardening.candidates.security_filter import PLAIN_SVM
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures, highest
from stockade.hardening.search import CandidateSearch
from stockade.threat.model import ThreatModel
from stockade.threat.reach import Reach, rule_for

_NAME = "adversarial selection"
# The selector picks at most so many features, from a pool, on a draw of the samples.
_MOST_SELECTED, _POOL, _SAMPLES = 300, 500, 2000
_FOLDS = 3


def try_adversarial_selection(search: CandidateSearch, inputs: CandidateInputs) -> None:
    """Try adversarial selection with a plain and a bounded SVM, if `max_features` is set."""
    uncut, size = inputs.uncut, int(inputs.feature_set.width)
    if uncut is None or uncut.folds[0].reach is None:
        return
    fewest = min(np.unique(it.labels, return_counts=True)[1].min() for it in uncut.folds)
    if size > _MOST_SELECTED or fewest < 2 * _FOLDS:
        search.notes.append(
            f"Adversarial selection was not tried: it takes at most {_MOST_SELECTED} features, "
            f"and at least {2 * _FOLDS} samples of each class in a fold."
        )
        return
    # The paper's three values of λ, from the middle one on.
    has_room = _try_weight(search, uncut, size, 0.5)
    _try_weight(search, uncut, size, 0.9 if has_room else 0.1)


def _try_weight(search: CandidateSearch, uncut: FeatureSet, size: int, weight: float) -> bool:
    """Try one λ, at `size` and at half of it. Returns whether any candidate qualifies."""
    order, first = cache(partial(_selection_order, search, size, weight)), len(search.entries)
    for count in dict.fromkeys((-(-size // 2), size)):
        selected = uncut.mapped(partial(lambda count, it: it.narrowed(order(it)[:count]), count))
        settings = {"features": count, "λ": weight}
        search.try_candidate(Candidate(_NAME, settings, selected, trainer(PLAIN_SVM)))
    tune_bounds(search, selected, _NAME, None, **settings)
    return any(search.qualifies(entry.trial) for entry in search.entries[first:])


def _selection_order(search: CandidateSearch, size: int, weight: float, fold: FoldFeatures) -> Ints:
    assert fold.reach is not None
    options, features, labels = search.options, fold.features, fold.labels
    pool = np.sort(highest(fold.information_gain(), max(_POOL, 2 * size)))
    rows = _balanced_draw(fold, options.seed)
    groups = search.folds.data.groups
    selector = AdversarialFeatureSelector(
        PLAIN_SVM,
        size,
        security_weight=weight,
        threat=_threat_on_features(fold.reach.take(pool), features[:, pool], options.threat),
        cv=_FOLDS,
        budget=options.budget,
        malicious=search.malicious,
        random_state=options.seed,
    )
    with progress.shown_by(None):
        selector.fit(
            features[rows][:, pool],
            labels[rows],
            groups=rows if groups is None else groups[fold.rows[rows]],
        )
    return np.asarray(pool[selector.path_["column"]])


def _balanced_draw(fold: FoldFeatures, seed: int) -> Ints:
    """Rows of each class. The selector takes no weights, so those set the chance of being drawn."""
    random, labels, weights = np.random.default_rng(seed), fold.labels, fold.weights
    order = random.permutation(len(labels))
    classes = [order[labels[order] == it] for it in np.unique(labels)]
    if weights is not None:
        classes = [random.choice(it, len(it), p=weights[it] / weights[it].sum()) for it in classes]
    return np.concatenate([rows[: _SAMPLES // 2] for rows in classes])


def _threat_on_features(reach: Reach, features: Any, threat: ThreatModel) -> ThreatModel:
    """The threat restated for features. A price is to cross the range under l0, else per unit."""
    is_l0 = threat.norm == "l0"
    with np.errstate(divide="ignore", invalid="ignore"):
        prices = (spans_of(features) if is_l0 else 1) / np.array([reach.rise, reach.fall])
    rules = (rule_for(*pair) for pair in np.maximum(prices, 1e-9).T.tolist())
    return ThreatModel(threat.norm, columns=dict(enumerate(rules)), one_hot=False)
