"""The figures and statements that the terminal and the HTML report share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from stockade.data.wording import counted, listed
from stockade.evaluation import curves
from stockade.evaluation.metrics import Estimate
from stockade.evaluation.result import AuditResult, Study
from stockade.report.wording import number, percent

STATUSES = ("missed", "evaded", "safe", "unknown")

_ROUND_COSTS = (1, 5, 20)
_ORIGINS = {
    "model": "the model's own",
    "given": "as given",
    "training": "set on training data",
    "evaluation": "set on these samples",
}


@dataclass(frozen=True)
class Cell:
    """A figure, and what qualifies it: its interval, or its certified counterpart."""

    value: str
    aside: str = ""


@dataclass(frozen=True)
class Row:
    """One figure for each model. The terminal shows only the `essential` rows."""

    label: str
    meaning: str
    cells: tuple[Cell, ...]
    essential: bool


def rows_without_attack(results: Sequence[AuditResult]) -> list[Row]:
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


def rows_under_attack(results: Sequence[AuditResult]) -> list[Row]:
    row, budget = partial(_row, results), results[0].evasions.budget
    costs = _telling_costs(results, budget)
    return [
        *(row(f"Detected at cost {cost:g}", "", partial(_detected, cost)) for cost in costs),
        row(
            "Hardness",
            f"Mean cost of evasion, counting at most {budget:g} for a sample",
            lambda r: Cell(number(r.hardness), f"certified {number(r.certified_hardness)}"),
        ),
        row(
            "Weight evenness",
            "For linear models: 1 if all weights are alike, 0 if one holds everything",
            lambda r: Cell("n/a" if r.weight_evenness is None else f"{r.weight_evenness:.2f}"),
            essential=False,
        ),
    ]


def rows_of_outcomes(results: Sequence[AuditResult]) -> list[Row]:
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


def scope(study: Study) -> str:
    """What was read, trained on and examined."""
    data, first = study.data, study.results[0]

    def both(malicious: int, benign: int) -> str:
        return f"{malicious:,} malicious and {benign:,} benign"

    source = f" from {listed(data.sources, 3)}" if data.sources else ""
    unlabelled = f", {data.unlabelled:,} without a label" if data.unlabelled else ""
    trained = f"Trained on {data.trained_on:,}; examined" if data.trained_on else "Examined"
    return (
        f"Read {counted(data.samples, 'sample')}{source}: {data.malicious:,} malicious "
        f"({first.malicious_label}), {data.benign:,} benign ({first.benign_label}){unlabelled}. "
        f"{trained} {both(len(first.evasions), first.benign_count)}."
    )


def caveats(results: Sequence[AuditResult]) -> list[str]:
    """The models' notes. One that holds for all of them is given once."""
    names: dict[str, list[str]] = {}
    for result in results:
        for note in result.notes:
            names.setdefault(note, []).append(result.name)
    return [
        note if len(whose) == len(results) else f"{', '.join(whose)}: {note}"
        for note, whose in names.items()
    ]


def _telling_costs(results: Sequence[AuditResult], budget: float) -> list[float]:
    """Round costs up to the budget, or up to the first at which nothing is detected."""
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


def _detected(cost: float, result: AuditResult) -> Cell:
    found = float(curves.detection_rate(result.evasions, cost))
    certified = float(curves.certified_rate(result.evasions, cost))
    return Cell(percent(found), f"certified {percent(certified)}")


def _count(status: str, result: AuditResult) -> Cell:
    return Cell(f"{(result.evasions.status == status).sum():,}")
