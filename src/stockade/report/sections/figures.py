"""The table of figures, with a column for each model, and the notes on it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from stockade.attacks.evasions import Evasions
from stockade.evaluation import curves
from stockade.evaluation.metrics import Estimate
from stockade.evaluation.result import AuditResult
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, Bullets, Heading, Paragraph, Row, Span, Table, Text
from stockade.report.formatting import cost_between, interval, number, percent
from stockade.report.knowledge import notes_of, with_perfect_knowledge
from stockade.report.plots.svg import model_keys

STATUSES = {
    "missed": "Got through unchanged",
    "evaded": "Got through with changes",
    "safe": "Proven to have no evasion within the budget",
    "unknown": "No evasion found, and no proof",
}

# What is proven, and what was found.
Bounds = tuple[float, float]

_ROUND_COSTS = (1, 5, 20)
_ORIGINS = {
    "model": "the model's own",
    "given": "as given",
    "training": "set on training data",
    "evaluation": "set on these samples",
}


def blocks(report: AuditReport) -> Iterator[Block]:
    results = report.results
    perfect, costs = with_perfect_knowledge(results), _telling_costs(results)
    attacked, outcomes = _rows_under_attack(perfect, costs), _rows_of_outcomes(perfect)
    groups = {"Without attack": _rows_without_attack(results)}
    if results[0].limited:
        groups["With limited knowledge"] = _rows_of_draws(results, costs)
        groups["With perfect knowledge"] = attacked + outcomes
    else:
        groups |= {"Under attack": attacked, "Malicious samples": outcomes}
    style = "figures crowded" if results[3:] or report.hardening else "figures"
    yield Heading("The figures")
    yield Table(model_keys(it.name for it in results), list(groups.items()), style)
    yield Paragraph(_how_to_read(results), "muted")
    yield Bullets(_caveats(results), are_notes=True)


def detected_at(result: AuditResult, cost: float) -> str:
    """The share still detected at a cost, from what is proven to what was found."""
    return interval(*_detection_bounds(cost, result.evasions), percent)


def _rows_without_attack(results: Sequence[AuditResult]) -> list[Row]:
    return [
        Row(
            "False positives",
            [_estimate(it.false_positives) for it in results],
            "Benign samples flagged",
        ),
        Row(
            "Detected",
            [_estimate(it.clean_detection) for it in results],
            "Malicious samples flagged",
        ),
        Row(
            f"Detected at {results[0].fpr * 100:g}% false positives",
            [_estimate(it.detection_at_fpr) for it in results],
            "If the threshold were set for that rate on these samples",
            page_only=True,
        ),
        Row(
            "AUC10%",
            [_cell(f"{it.auc10:.4f}") for it in results],
            "Area under the ROC curve up to 10% false positives; at best 0.1",
            page_only=True,
        ),
        Row(
            "Threshold",
            [_cell(f"{it.threshold:.4g}", _ORIGINS[it.threshold_origin]) for it in results],
            "In the units of the model's score",
            page_only=True,
        ),
    ]


def _rows_of_draws(results: Sequence[AuditResult], costs: list[float]) -> list[Row]:
    return [
        *(
            Row(
                f"Detected at cost {cost:g}",
                [_over_draws(it, partial(_detection_bounds, cost), percent) for it in results],
            )
            for cost in costs
        ),
        Row(
            "Hardness",
            [_over_draws(it, _hardness_bounds, number) for it in results],
            "Up to the mean of the first budget that got through, or else of the whole budget",
        ),
        Row(
            "Unknown", list(map(_withstood, results)), "Stopped this attacker, but not proven safe"
        ),
    ]


def _rows_under_attack(results: Sequence[AuditResult], costs: list[float]) -> list[Row]:
    budget = results[0].evasions.budget
    medians = (cost_between(it.certified_median_cost, it.median_cost, budget) for it in results)
    evenness = (it.weight_evenness for it in results)
    return [
        *(
            Row(f"Detected at cost {cost:g}", [_cell(detected_at(it, cost)) for it in results])
            for cost in costs
        ),
        Row("Median cost", list(map(_cell, medians)), "The least that gets half through"),
        Row(
            "Hardness",
            [_cell(interval(it.certified_hardness, it.hardness)) for it in results],
            f"Mean cost of evasion, counting at most {budget:g} for a sample",
        ),
        Row(
            "Weight evenness",
            [_cell("n/a" if it is None else f"{it:.2f}") for it in evenness],
            "For linear models: 1 if all weights are alike, 0 if one holds everything",
            page_only=True,
        ),
    ]


def _rows_of_outcomes(results: Sequence[AuditResult]) -> list[Row]:
    return [
        Row(
            status.title(),
            [_cell(f"{(it.evasions.status == status).sum():,}") for it in results],
            meaning,
            page_only=status != "unknown",
        )
        for status, meaning in STATUSES.items()
    ]


def _how_to_read(results: Sequence[AuditResult]) -> str:
    intervals = "Ranges without attack are 95% confidence intervals."
    if all(result.evasions.exact.all() for result in results):
        return f"{intervals} Under attack, every figure is certified (proven)."
    draws = " Beside it stands how that varied over the draws." if results[0].draws[1:] else ""
    return (
        f"{intervals} Under attack, the truth lies in the range shown: "
        f"its low end is certified (proven), and its high end is what our attack left.{draws}"
    )


def _caveats(results: Sequence[AuditResult]) -> list[str]:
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


def _cell(figure: str, aside: str = "") -> Text:
    return Span(figure, "bold"), Span(aside, "aside")


def _estimate(rate: Estimate) -> Text:
    return _cell(percent(rate.value), f"{percent(rate.low)} to {percent(rate.high)}")


def _detection_bounds(cost: float, evasions: Evasions) -> Bounds:
    proven, found = curves.certified_rate(evasions, cost), curves.detection_rate(evasions, cost)
    return float(proven), float(found)


def _hardness_bounds(evasions: Evasions) -> Bounds:
    budget = evasions.budget
    return curves.hardness(evasions.lower_bound, budget), curves.hardness(evasions.cost, budget)


def _over_draws(
    result: AuditResult, bounds: Callable[[Evasions], Bounds], worded: Callable[[float], str]
) -> Text:
    """A limited attacker's figure, from what is proven, since a better one might get that far."""
    found = [bounds(draw)[1] for draw in result.draws]
    least, most = worded(min(found)), worded(max(found))
    spread = "in every draw" if least == most else f"draws {least} to {most}"
    return _cell(interval(*bounds(result.evasions), worded), spread if found[1:] else "")


def _withstood(result: AuditResult) -> Text:
    perfect = (result.perfect or result).evasions
    evadable = (np.isinf(result.evasions.cost) & np.isfinite(perfect.cost)).sum()
    return _cell(f"{result.unknown:,}", f"{evadable:,} can be evaded" if evadable else "")
