"""The defences that `harden` tries, and how it tunes each."""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from stockade.defenses.monotone import can_be_monotone, constrain
from stockade.defenses.retraining import RetrainingPlan
from stockade.hardening.candidates.baseline import trainer
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.outcome import Trial
from stockade.hardening.search import Candidate, CandidateSearch
from stockade.models.bounded import BoundedLinearSVC
from stockade.models.multiple_instance.estimator import MultipleInstanceLR

Settings = Mapping[str, Any]

# A bound of b gives a hardness of about 1 / b, until the features run out.
_BOUND_RATIO = 1.6
_MOST_BOUNDS = 9
_WIDE = 1000
_HOPELESS_LOSS = 0.02
_MILR_STRENGTHS = (0.1, 1.0)
_ROUNDS, _RETRAINED_ON = 3, 200


def try_bounds(
    bench: CandidateSearch, front: FeatureSet, defence: str = "bounded weights", **shown: Any
) -> None:
    """Tighten the bound for as long as detection holds, in each way of training that suits."""
    reach, features = front.folds[0].reach, front.folds[0].all_features
    if reach is None:
        return
    # A low false-positive rate is set by the hardest benign samples, so class weights matter.
    weightings: list[Settings] = [{}, {"malicious weight": 3}]
    variants: list[Settings] = [{"C": 0.3, **it} for it in weightings]
    if reach.is_one_way.any() and reach.is_two_way.any():
        variants.append({"C": 0.3, "one-way bound": 0})
    if sparse.issparse(features) and reach.fall.any() and features.min() >= 0:
        variants += [{"C": 0.03, "training": "worst case", **it} for it in weightings]

    start, end = (
        max(bench.trials[0].hardness, bench.goal.budget / 500),
        2 * bench.goal.budget,
    )
    count = int(np.clip(np.log(end / start) / np.log(_BOUND_RATIO), 2, _MOST_BOUNDS))
    bounds = [_rounded(1 / it) for it in np.geomspace(start, end, count + 1)[1:]]
    bounds += [0.0] * bool(reach.is_one_way.any())
    for variant in variants:
        trials = _tightened(
            bench, partial(_bounded, bench, front, defence, shown | dict(variant)), bounds
        )
        # The other variants start just before the best bound so far.
        good = [at for at, trial in enumerate(trials) if bench.qualifies(trial)]
        bounds = bounds[max(max(good, key=lambda at: trials[at].hardness, default=0) - 1, 0) :]


def _tightened(
    bench: CandidateSearch, candidate: "partial[Candidate]", bounds: list[float]
) -> list[Trial]:
    trials: list[Trial] = []
    for bound in bounds:
        trials.append(trial := bench.enter(candidate(bound)))
        worst = max(bench.goal.max_loss, min(it.loss for it in trials)) + _HOPELESS_LOSS
        if trial.loss > worst or trial.hardness < 0.9 * max(it.hardness for it in trials):
            break
    for loose, tight in list(pairwise(trials))[::-1]:
        if (
            bench.qualifies(loose)
            and not bench.qualifies(tight)
            and tight.hardness > loose.hardness
        ):
            between = sum(float(it.settings["bound"]) for it in (loose, tight)) / 2
            bench.enter(candidate(_rounded(between)))
            break
    return trials


def _bounded(
    bench: CandidateSearch, front: FeatureSet, defence: str, settings: Settings, bound: float
) -> Candidate:
    weight = settings.get("malicious weight")
    template = BoundedLinearSVC(
        C=settings["C"],
        worst_case="training" in settings,
        class_weight={bench.malicious: weight} if weight else None,
        malicious=bench.malicious,
        tol=1e-5 if front.width > _WIDE else 1e-7,
        max_iter=200,
    )
    fit = partial(_fit_bounded, template, bound, settings.get("one-way bound"))
    return Candidate(defence, {"bound": bound, **settings}, front, fit)


def _fit_bounded(template: Any, bound: float, one_way: float | None, stage: FoldFeatures) -> Any:
    assert stage.reach is not None
    bounds = stage.reach.weight_bounds(bound, one_way)
    return clone(template).set_params(bound=bounds).fit(stage.features, stage.labels)


def try_multiple_instances(bench: CandidateSearch, front: FeatureSet) -> None:
    for C in _MILR_STRENGTHS:
        model = MultipleInstanceLR(C=C, malicious=bench.malicious)
        bench.enter(Candidate("multiple instances", {"split": "T", "C": C}, front, trainer(model)))


def try_on_model(bench: CandidateSearch, front: FeatureSet, head: Any) -> None:
    """Monotone constraints, retraining on evasions, and both, on a classifier of any kind."""
    goal, reach, shown = bench.goal, front.folds[0].reach, {"model": type(head).__name__}
    drill = RetrainingPlan(
        bench.malicious, goal.threat, goal.budget, _ROUNDS, _RETRAINED_ON, goal.seed
    )
    fit = partial(_fit_defended, head, bench.malicious)
    bench.enter(Candidate("retraining on evasions", shown, front, partial(fit, False, drill)))
    if reach is not None and reach.is_one_way.any() and can_be_monotone(head):
        name = "monotone constraints"
        bench.enter(Candidate(name, shown, front, partial(fit, True, None)))
        if reach.is_two_way.any():
            both = shown | {"training": "on evasions too"}
            bench.enter(Candidate(name, both, front, partial(fit, True, drill)))


def _fit_defended(
    template: Any,
    malicious: Any,
    is_monotone: bool,
    drill: RetrainingPlan | None,
    stage: FoldFeatures,
) -> Any:
    head, features, labels = clone(template), stage.features, stage.labels
    if is_monotone and stage.reach is not None:
        constrain(head, stage.reach, malicious == np.unique(labels)[1])
    head.fit(features, labels)
    return drill.retrain(stage.steps, head, stage.samples, features, labels) if drill else head


def _rounded(bound: float) -> float:
    return float(f"{bound:.2g}")
