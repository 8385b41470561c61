"""The figures and statements that the terminal and the HTML report share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from stockade._util.formatting import counted, listed
from stockade.attacks.evasions import Evasions
from stockade.evaluation import curves
from stockade.evaluation.metrics import Estimate
from stockade.evaluation.result import AuditReport, AuditResult
from stockade.report.formatting import cost_between, interval, number, percent
from stockade.report.knowledge import draws_of, notes_of, with_perfect_knowledge

STATUSES = ("missed", "evaded", "safe", "unknown")

# What is proven, and what was found.
Bounds = tuple[float, float]

_ROUND_COSTS = (1, 5, 20)
_ORIGINS = {
    "model": "the model's own",
    "given": "as given",
    "training": "set on training data",
    "evaluation": "set on these samples",
}


@dataclass(frozen=True)
class Cell:
    """A figure, and what qualifies it, such as its confidence interval."""

    value: str
    aside: str = ""


@dataclass(frozen=True)
class Row:
    """One figure for each model. The terminal shows only the `essential` rows."""

    label: str
    meaning: str
    cells: tuple[Cell, ...]
    essential: bool


def sections(results: Sequence[AuditResult]) -> dict[str, list[Row]]:
    """The table of figures, under its headings."""
    perfect, costs = with_perfect_knowledge(results), _telling_costs(results)
    if not results[0].limited:
        return {
            "Without attack": _rows_without_attack(results),
            "Under attack": _rows_under_attack(results, costs),
            "Malicious samples": _rows_of_outcomes(results),
        }
    return {
        "Without attack": _rows_without_attack(results),
        "With limited knowledge": _rows_of_draws(results, costs),
        "With perfect knowledge": _rows_under_attack(perfect, costs) + _rows_of_outcomes(perfect),
    }


def _rows_without_attack(results: Sequence[AuditResult]) -> list[Row]:
    row = partial(_row, results)
    return [
        row("False positives", "Benign samples flagged", lambda r: _estimate(r.false_positives)),
        row("Detected", "Malicious samples flagged", lambda r: _estimate(r.clean_detection)),
        row(
            f"Detected at {results[0].fpr * 100:g}% false positives",
            "If the threshold were set for that rate on these samples",
            lambda r: _estimate(r.detection_at_fpr),
            essential=False,
        ),
        row(
            "AUC10%",
            "Area under the ROC curve up to 10% false positives; at best 0.1",
            lambda r: Cell(f"{r.auc10:.4f}"),
            essential=False,
        ),
        row(
            "Threshold",
            "In the units of the model's score",
            lambda r: Cell(f"{r.threshold:.4g}", _ORIGINS[r.threshold_origin]),
            essential=False,
        ),
    ]


def _rows_of_draws(results: Sequence[AuditResult], costs: list[float]) -> list[Row]:
    row = partial(_row, results)

    def detected(cost: float) -> Callable[[AuditResult], Cell]:
        return partial(_over_draws, partial(_detection_bounds, cost), percent)

    return [
        *(row(f"Detected at cost {cost:g}", "", detected(cost)) for cost in costs),
        row(
            "Hardness",
            "Up to the mean of the first budget that got through, or else of the whole budget",
            partial(_over_draws, _hardness_bounds, number),
        ),
        row("Unknown", "Stopped this attacker, but not proven safe", _withstood),
    ]


def _rows_under_attack(results: Sequence[AuditResult], costs: list[float]) -> list[Row]:
    row, budget = partial(_row, results), results[0].evasions.budget

    def detected(cost: float) -> Callable[[AuditResult], Cell]:
        return lambda result: Cell(detected_at(result, cost))

    return [
        *(row(f"Detected at cost {cost:g}", "", detected(cost)) for cost in costs),
        row(
            "Median cost",
            "The least that gets half through",
            lambda r: Cell(cost_between(r.certified_median_cost, r.median_cost, budget)),
        ),
        row(
            "Hardness",
            f"Mean cost of evasion, counting at most {budget:g} for a sample",
            lambda r: Cell(interval(*_hardness_bounds(r.evasions))),
        ),
        row(
            "Weight evenness",
            "For linear models: 1 if all weights are alike, 0 if one holds everything",
            lambda r: Cell("n/a" if r.weight_evenness is None else f"{r.weight_evenness:.2f}"),
            essential=False,
        ),
    ]


def _rows_of_outcomes(results: Sequence[AuditResult]) -> list[Row]:
    meanings = (
        "Got through unchanged",
        "Got through with changes",
        "Proven to have no evasion within the budget",
        "No evasion found, and no proof",
    )
    return [
        _row(results, status.title(), meaning, partial(_count, status), status == "unknown")
        for status, meaning in zip(STATUSES, meanings, strict=True)
    ]


def detected_at(result: AuditResult, cost: float) -> str:
    """The share still detected at a cost, from what is proven to what was found."""
    return interval(*_detection_bounds(cost, result.evasions), percent)


def how_to_read(results: Sequence[AuditResult]) -> str:
    """The key to the table's ranges."""
    intervals = "Ranges without attack are 95% confidence intervals."
    if all(result.evasions.exact.all() for result in results):
        return f"{intervals} Under attack, every figure is certified (proven)."
    draws = " Beside it stands how that varied over the draws." if draws_of(results[0])[1:] else ""
    return (
        f"{intervals} Under attack, the truth lies in the range shown: "
        f"its low end is certified (proven), and its high end is what our attack left.{draws}"
    )


def scope(study: AuditReport) -> str:
    """What was read, trained on and examined."""
    data, first = study.data, study.results[0]

    def both(malicious: int, benign: int) -> str:
        return f"{malicious:,} malicious and {benign:,} benign"

    source = f" from {listed(data.sources, 3)}" if data.sources else ""
    lost = {"without a label": data.unlabelled, "unreadable": data.unreadable}
    others = "".join(f", {count:,} {why}" for why, count in lost.items() if count)
    trained = f"Trained on {data.trained_on:,}; examined" if data.trained_on else "Examined"
    return (
        f"Read {counted(data.samples, 'sample')}{source}: {data.malicious:,} malicious "
        f"({first.malicious_label}), {data.benign:,} benign ({first.benign_label}){others}. "
        f"{trained} {both(len(first.evasions), first.benign_count)}."
    )


def caveats(results: Sequence[AuditResult]) -> list[str]:
    """The models' notes. One that holds for all of them is given once."""
    names: dict[str, list[str]] = {}
    for result in results:
        for note in notes_of(result):
            names.setdefault(note, []).append(result.name)
    return [
        note if len(whose) == len(results) else f"{', '.join(whose)}: {note}"
        for note, whose in names.items()
    ]


def _telling_costs(results: Sequence[AuditResult]) -> list[float]:
    """Round costs up to the budget, or up to the first at which nothing is detected."""
    budget = results[0].evasions.budget
    costs: list[float] = []
    for cost in (*(cost for cost in _ROUND_COSTS if cost < budget), budget):
        costs.append(cost)
        if not any(curves.detection_rate(result.evasions, cost) for result in results):
            break
    return costs


def _row(
    results: Sequence[AuditResult],
    label: str,
    meaning: str,
    cell: Callable[[AuditResult], Cell],
    essential: bool = True,
) -> Row:
    return Row(label, meaning, tuple(map(cell, results)), essential)


def _estimate(rate: Estimate) -> Cell:
    return Cell(percent(rate.value), f"{percent(rate.low)} to {percent(rate.high)}")


def _detection_bounds(cost: float, evasions: Evasions) -> Bounds:
    proven, found = curves.certified_rate(evasions, cost), curves.detection_rate(evasions, cost)
    return float(proven), float(found)


def _hardness_bounds(evasions: Evasions) -> Bounds:
    budget = evasions.budget
    return curves.hardness(evasions.lower_bound, budget), curves.hardness(evasions.cost, budget)


def _over_draws(
    bounds: Callable[[Evasions], Bounds], worded: Callable[[float], str], result: AuditResult
) -> Cell:
    """A better attacker with the same knowledge might get anywhere down to what is proven."""
    found = [bounds(draw)[1] for draw in draws_of(result)]
    least, most = worded(min(found)), worded(max(found))
    spread = "in every draw" if least == most else f"draws {least} to {most}"
    return Cell(interval(*bounds(result.evasions), worded), spread if found[1:] else "")


def _withstood(result: AuditResult) -> Cell:
    perfect = (result.perfect or result).evasions
    evadable = (np.isinf(result.evasions.cost) & np.isfinite(perfect.cost)).sum()
    return Cell(f"{result.unknown:,}", f"{evadable:,} can be evaded" if evadable else "")


def _count(status: str, result: AuditResult) -> Cell:
    return Cell(f"{(result.evasions.status == status).sum():,}")
