"""Robust boosting: trees that are trained against the threat model, on a table's own columns."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from scipy import sparse

from stockade._util.errors import InputError
from stockade.defenses.boosting.estimator import RobustBoostingClassifier
from stockade.detectors.pipeline.parts import model_parts
from stockade.hardening.candidates.inputs import CandidateInputs, TrainableModel
from stockade.hardening.outcome import Hardened
from stockade.hardening.search import Candidate, CandidateSearch, CrossValidated, trainer
from stockade.threat.limits import exceeds

NAME = "robust boosting"
# Each step is a multiple of the usual budget, and a robustness. The search starts between these.
_FIRMER = ((1, 0.3), (2, 0.6), (4, 0.8))
_GENTLER = ((1, 0.1), (0.5, 0.03))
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
    too_lossy: list[tuple[float, CrossValidated]] = []

    def trained(times: float, robustness: float, monotone: bool) -> CrossValidated | None:
        """The candidate, unless it loses too much detection to be worth an attack."""
        budget = float(f"{min(times * usual, options.budget):.3g}")
        settings: dict[str, Any] = {"budget": budget, "robustness": robustness}
        fit = trainer(template, monotone=monotone, **settings)
        settings |= {} if monotone else {"monotone": "no"}
        model = search.cross_validate(Candidate(NAME, settings, columns, fit))
        loss, margin = search.expected_loss(model)
        if not exceeds(loss.value + margin, options.max_loss):
            return model
        too_lossy.append((loss.value + margin, model))
        return None

    def firm_up(steps: Iterable[tuple[float, float]], monotone: bool) -> bool:
        """Go on while candidates qualify and get harder. Says whether any qualified."""
        hardest = None
        for step in steps:
            if (model := trained(*step, monotone)) is None:
                break
            hardness = search.try_trained(model).hardness
            if hardest is not None and hardness <= hardest:
                break
            hardest = hardness
        return hardest is not None

    for monotone in (True, False):
        if firm_up(_FIRMER, monotone) or any(firm_up([it], monotone) for it in _GENTLER):
            return
    search.try_trained(min(too_lossy, key=lambda it: it[0])[1])


def plain_boosting(search: CandidateSearch, inputs: CandidateInputs) -> TrainableModel | None:
    """The trees to retrain on evasions, which is needless beside robust boosting."""
    return None if _suits(search, inputs) else inputs.boosting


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
