"""Robust boosting: trees that are trained against the threat model, on a table's own columns."""

from bisect import bisect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from scipy import sparse

from stockade._util.errors import InputError
from stockade.defenses.boosting.estimator import RobustBoostingClassifier
from stockade.detectors.pipeline.parts import model_parts
from stockade.hardening.candidate import Candidate, CrossValidated, trainer
from stockade.hardening.candidates.inputs import CandidateInputs, TrainableModel
from stockade.hardening.outcome import Hardened
from stockade.hardening.search import FOLDS_IN_A_ROUND, CandidateSearch
from stockade.threat.limits import exceeds

NAME = "robust boosting"
# From gentle to firm: a multiple of the usual budget, and a robustness.
_STEPS = ((2, 0.01), (2, 0.02), (2, 0.04), (2, 0.1), (2, 0.3), (2, 0.8), (5, 0.8))
# Monotone trees mostly detect less, but are easier to prove. With this share proven, none is tried.
_WELL_PROVEN = 0.9
# LightGBM adds the leaves up in another order, and a score on the threshold must stay benign.
_ROUNDING = 1e-9


def try_robust_boosting(search: CandidateSearch, inputs: CandidateInputs) -> None:
    if not _suits(search, inputs):
        return
    options, columns = search.options, search.folds.features_from(())
    template = RobustBoostingClassifier(
        options.threat, malicious=search.malicious, random_state=options.seed
    )
    usual = trainer(template, n_estimators=1)(columns.folds[0]).budget_

    def candidate(monotone: bool, step: int) -> Candidate:
        times, robustness = _STEPS[step]
        budget = float(f"{min(times * usual, options.budget):.3g}")
        settings: dict[str, Any] = {"budget": budget, "robustness": robustness}
        fit = trainer(template, monotone=monotone, **settings)
        settings["monotone"] = "yes" if monotone else "no"
        return Candidate(NAME, settings, columns, fit, is_dear=True)

    # An attack costs more than training, so only the end of each search gets one.
    free = search.try_trained(_Ladder(search, partial(candidate, False)).firmest())
    if free.hardness < _WELL_PROVEN * free.found_hardness or not search.qualifies(free):
        monotone = _Ladder(search, partial(candidate, True))
        # Where free trees lose too much at the gentlest step, these mostly do too.
        is_out = not search.qualifies(free) and monotone.is_too_firm(0)
        search.try_trained(monotone.models[0] if is_out else monotone.firmest())


class _Ladder:
    """The `models` of the steps that were tried, each trained in as few folds as will do."""

    def __init__(self, search: CandidateSearch, candidate: Callable[[int], Candidate]) -> None:
        self._search, self._candidate = search, candidate
        self.models: dict[int, CrossValidated] = {}

    def firmest(self) -> CrossValidated:
        """The firmest step within the limit on loss, by bisection, or else the gentlest."""
        while True:
            step = max(bisect(range(len(_STEPS)), False, key=self.is_too_firm) - 1, 0)
            if self.is_too_firm(step) or not self.is_too_firm(step, is_last=True):
                return self.models[step]

    def is_too_firm(self, step: int, is_last: bool = False) -> bool:
        """Whether it loses too much. The first folds may pass a step, unless it is to be chosen."""
        search = self._search
        model = self.models.get(step) or search.validation.opened(self._candidate(step))
        while True:
            loss, margin = search.expected_loss(model)
            is_over = bool(exceeds(loss.value + margin, search.options.max_loss))
            is_settled = search.is_clearly_over(model, loss) if is_over else not is_last
            if is_settled or search.validation.is_complete(model):
                self.models[step] = model
                return is_over
            model = search.validation.extended(model, FOLDS_IN_A_ROUND)


def plain_boosting(search: CandidateSearch, inputs: CandidateInputs) -> TrainableModel | None:
    """The trees to retrain on evasions, which is needless once robust boosting has qualified."""
    has_qualified = any(it.defence == NAME and search.qualifies(it) for it in search.trials)
    return None if has_qualified else inputs.boosting


def lightgbm_file(hardened: Hardened) -> str | None:
    """The winner as a LightGBM model that flags above one half, if it is of this defence."""
    if hardened.chosen.defence == NAME and (cutoff := model_parts(hardened.model).cutoff):
        # Some categories, such as decimals, cannot be written there.
        with suppress(InputError):
            return str(model_parts(hardened.model).head.to_lightgbm(cutoff.value + _ROUNDING))
    return None


def _suits(search: CandidateSearch, inputs: CandidateInputs) -> bool:
    """Whether the samples are a dense table with no text, all of whose columns may be used."""
    data, is_narrowed = search.folds.data, inputs.uncut or search.options.hide is not None
    is_table = len(getattr(data.samples, "shape", ())) == 2 and not sparse.issparse(data.samples)
    return is_table and not (data.text_columns or is_narrowed)
