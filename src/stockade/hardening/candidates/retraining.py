"""Retraining on evasions: attack the training samples, add what gets through, and train again."""

from functools import partial
from typing import Any

from stockade.defenses.retraining import RetrainingPlan
from stockade.hardening.candidate import Candidate, Fit, trainer
from stockade.hardening.candidates.inputs import TrainableModel
from stockade.hardening.feature_sets import FoldFeatures
from stockade.hardening.options import HardeningOptions
from stockade.hardening.outcome import Trial
from stockade.hardening.search import CandidateSearch

_NAME, ON_EVASIONS_TOO = "retraining on evasions", "on evasions too"
_ROUNDS, _ATTACKED_EACH_ROUND = 3, 200


def try_retraining(search: CandidateSearch, base: TrainableModel | None) -> None:
    if base is None:
        return
    fit = with_retraining(search, trainer(base.classifier))
    search.try_candidate(Candidate(_NAME, base.settings, base.feature_set, fit, is_dear=True))


def with_retraining(search: CandidateSearch, fit: Fit) -> Fit:
    """`fit`, followed by rounds of retraining on evasions."""
    return partial(_fit_and_retrain, fit, retraining_plan(search.options, search.malicious))


def retraining_plan(options: HardeningOptions, malicious: Any) -> RetrainingPlan:
    return RetrainingPlan(
        malicious, options.threat, options.budget, _ROUNDS, _ATTACKED_EACH_ROUND, options.seed
    )


def trains_on_evasions(trial: Trial) -> bool:
    return trial.defence == _NAME or trial.settings.get("training") == ON_EVASIONS_TOO


def _fit_and_retrain(fit: Fit, plan: RetrainingPlan, fold: FoldFeatures) -> Any:
    return plan.retrain(
        fold.steps, fit(fold), fold.samples, fold.features, fold.labels, fold.weights
    )
