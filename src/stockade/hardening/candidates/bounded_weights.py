"""Bounded weights: a linear SVM in which no single change can move the score far."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from stockade.hardening.candidate import Candidate
from stockade.hardening.candidates.inputs import CandidateInputs
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.outcome import Trial
from stockade.hardening.search import HOPELESS_LOSS, CandidateSearch
from stockade.models.bounded import BoundedLinearSVC
from stockade.samples.containers import are_texts

NAME = "bounded weights"
# A bound of b gives a hardness of about 1 / b, until the features run out.
_BOUND_RATIO = 1.6
_MOST_BOUNDS = 9
# With more features than this, a looser tolerance saves time.
_WIDE = 1000


def try_bounded_weights(search: CandidateSearch, inputs: CandidateInputs) -> None:
    if not suits_passages(search, inputs):
        tune_bounds(search, inputs.feature_set, NAME)


def suits_passages(search: CandidateSearch, inputs: CandidateInputs) -> bool:
    """Whether a passage model may join the bounded weights. It would know every word."""
    is_narrowed = inputs.uncut is not None or search.options.hide is not None
    return are_texts(search.folds.data.samples) and not is_narrowed


def tune_bounds(
    search: CandidateSearch,
    feature_set: FeatureSet,
    defence: str,
    attempt: Callable[[Candidate], Trial] | None = None,
    **settings: Any,
) -> None:
    """Tighten the bound for as long as detection holds, in each way of training that suits.

    The trials are listed under `defence`, with `settings` beside their own. `attempt` takes the
    place of `search.try_candidate`, to try the model beside partners.
    """
    reach, features = feature_set.folds[0].reach, feature_set.folds[0].all_features
    if reach is None:
        return
    # A low false-positive rate is set by the hardest benign samples, so class weights matter.
    weightings: list[dict[str, Any]] = [{}, {"malicious weight": 3}]
    variants = [{"C": 0.3, **it} for it in weightings]
    if reach.is_one_way.any() and reach.is_two_way.any():
        variants.append({"C": 0.3, "one-way bound": 0})
    if sparse.issparse(features) and reach.fall.any() and features.min() >= 0:
        variants += [{"C": 0.03, "training": "worst case", **it} for it in weightings]
    if is_text := are_texts(search.folds.data.samples):
        # On texts, equal class weights do no better.
        variants = [it for it in variants if "malicious weight" in it]
    if attempt and features.shape[1] > _WIDE:
        # With many words other ways of training are dear, and partners win back as much detection.
        variants = variants[:1]

    def try_bound(variant: dict[str, Any], bound: float) -> Trial:
        chosen = {"bound": bound, **settings, **variant}
        fit = partial(_fit_bounded, search.malicious, chosen)
        return (attempt or search.try_candidate)(Candidate(defence, chosen, feature_set, fit))

    budget, baseline = search.options.budget, search.baseline
    softest, hardest = max(baseline.hardness, budget / 500), 2 * budget
    if is_text:
        # Where nothing is proven of the baseline, far looser bounds would all train the same model.
        softest = max(softest, baseline.found_hardness / 2, min(1, budget))
    count = int(np.clip(np.log(hardest / softest) / np.log(_BOUND_RATIO), 2, _MOST_BOUNDS))
    bounds = [_rounded(1 / it) for it in np.geomspace(softest, hardest, count + 1)[1:]]
    bounds += [0.0] * bool(reach.is_one_way.any())
    # A model of texts is dear to train, and the loosest bounds seldom win.
    start, to_match = len(bounds) // 2 * is_text, 0.0
    for variant in variants:
        trials = _tighten(search, partial(try_bound, variant), bounds, start, to_match)
        # The other variants start just before the best bound so far.
        if good := [it for it in trials if search.qualifies(it)]:
            best = max(good, key=search.merit)
            bounds = bounds[max(bounds.index(float(best.settings["bound"])) - 1, 0) :]
            start, to_match = 0, max(to_match, best.hardness * is_text)


def _tighten(
    search: CandidateSearch,
    try_bound: Callable[[float], Trial],
    bounds: list[float],
    start: int,
    to_match: float,
) -> list[Trial]:
    """Try ever tighter bounds from `start`, until that is hopeless or far from a hardness to match.

    Looser ones follow while the loosest is the best, and one more where the limit is crossed.
    """
    trials: list[Trial] = []
    for bound in bounds[start:]:
        trials.append(trial := try_bound(bound))
        worst = max(search.options.max_loss, min(it.loss for it in trials)) + HOPELESS_LOSS
        hardest = max(it.hardness for it in trials)
        if trial.loss > worst or trial.hardness < max(0.9 * hardest, 0.8 * to_match):
            break
    for bound in reversed(bounds[:start]):
        best = max(filter(search.qualifies, trials), key=search.merit, default=trials[0])
        if best is not trials[0]:
            break
        trials.insert(0, try_bound(bound))
    for loose, tight in list(pairwise(trials))[::-1]:
        crosses_limit = search.qualifies(loose) and not search.qualifies(tight)
        if crosses_limit and (tight.hardness > loose.hardness or not tight.attacked):
            between = sum(float(it.settings["bound"]) for it in (loose, tight)) / 2
            try_bound(_rounded(between))
            break
    return trials


def _fit_bounded(malicious: Any, settings: Mapping[str, Any], fold: FoldFeatures) -> Any:
    assert fold.reach is not None
    weight = settings.get("malicious weight")
    return BoundedLinearSVC(
        bound=fold.reach.weight_bounds(settings["bound"], settings.get("one-way bound")),
        C=settings["C"],
        worst_case="training" in settings,
        class_weight={malicious: weight} if weight else None,
        malicious=malicious,
        tol=1e-4 if fold.all_features.shape[1] > _WIDE else 1e-7,
        max_iter=200,
    ).fit(fold.features, fold.labels, fold.weights)


def _rounded(bound: float) -> float:
    return float(f"{bound:.2g}")
