"""The table of figures, with a column for each model, and the notes on it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from stockade._util.formatting import counted
from stockade.evaluation import curves
from stockade.evaluation.metrics import Estimate
from stockade.evaluation.result import AuditResult
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, Bullets, Heading, Paragraph, Row, Span, Table, Text
from stockade.report.formatting import (
    AT_MOST,
    cost_between,
    counted_change,
    interval,
    number,
    percent,
    spread,
)
from stockade.report.headline.audit import safe_against
from stockade.report.headline.hardening import hardness_of
from stockade.report.plots.svg import model_keys

STATUSES = {
    "missed": "Got through unchanged",
    "evaded": "Got through with changes",
    "safe": "Proven to have no evasion within the budget",
    "unknown": "No evasion found, and no proof",
}

UNPROVEN = f'With "{AT_MOST}", nothing is proven: a better attack than ours may leave less.'

_ROUND_COSTS = (1, 5, 20)
_ORIGINS = {
    "model": "the model's own",
    "given": "as given",
    "training": "set on training data",
    "evaluation": "set on these samples",
}


def blocks(report: AuditReport) -> Iterator[Block]:
    results = report.results
    costs, unit = _telling_costs(results), _shared_unit(results)
    attacked = _side_by_side(_under_attack(it, costs, unit) for it in report.perfect)
    outcomes = _side_by_side(map(_outcomes, report.perfect))
    groups = {"Without attack": _side_by_side(map(_without_attack, results))}
    if results[0].limited:
        groups["With limited knowledge"] = _side_by_side(
            _limited(it, costs, unit) for it in results
        )
        groups["With perfect knowledge"] = attacked + outcomes
    else:
        groups |= {"Under attack": attacked, "Malicious samples": outcomes}
    style = "figures crowded" if results[3:] else "figures"
    yield Heading("The figures")
    yield Table(model_keys(it.name for it in results), list(groups.items()), style)
    yield Paragraph(_how_to_read(results), "muted")
    yield Bullets(_caveats(results), are_notes=True)


def detected_at(result: AuditResult, cost: float) -> str:
    """The share still detected at a cost, from what is proven to what was found."""
    proven = float(curves.certified_rate(result.evasions, cost))
    return interval(proven, float(curves.detection_rate(result.evasions, cost)), percent)


def notes_of(result: AuditResult) -> list[str]:
    """An audit's notes, with those that come from perfect knowledge marked as such."""
    theirs = result.perfect.evasions.notes if result.perfect else ()
    return [f"(Perfect knowledge) {note}" if note in theirs else note for note in result.notes]


def _side_by_side(models: Iterable[Iterable[Row]]) -> list[Row]:
    """Join the same rows of each model, under the labels of the first."""
    return [
        replace(rows[0], cells=[cell for row in rows for cell in row.cells])
        for rows in zip(*models, strict=True)
    ]


def _without_attack(result: AuditResult) -> Iterator[Row]:
    yield Row("False positives", _estimate(result.false_positives), "Benign samples flagged")
    yield Row("Detected", _estimate(result.clean_detection), "Malicious samples flagged")
    matched = result.detection_at_fpr
    yield Row(
        f"Detected at {result.fpr * 100:g}% false positives",
        # The interval opens down to 0 where the threshold itself cannot be bounded.
        _cell(percent(matched.value), "rough: too few benign samples")
        if matched.value and not matched.low
        else _estimate(matched),
        "The same model, if its threshold were moved to give that rate on these samples",
        page_only=True,
    )
    meaning = "Area under the ROC curve up to 10% false positives; at best 0.1"
    yield Row("AUC10%", _cell(f"{result.auc10:.4f}"), meaning, page_only=True)
    # A threshold one step above 0 is 0 to a reader.
    threshold = _cell(f"{round(result.threshold, 300) + 0:.4g}", _ORIGINS[result.threshold_origin])
    yield Row("Threshold", threshold, "In the units of the model's score", page_only=True)


def _limited(result: AuditResult, costs: list[float], unit: str | None) -> Iterator[Row]:
    """A limited attacker's figures start from what is proven: a better one might get that far."""
    for cost in costs:
        rates = [float(curves.detection_rate(draw, cost)) for draw in result.draws]
        yield Row(_after(cost, unit), _cell(detected_at(result, cost), _in_draws(rates)))
    each = [curves.hardness(draw.cost, draw.budget) for draw in result.draws]
    meaning = "Up to the mean of the first budget that got through, or else of the whole budget"
    yield Row(
        _in_unit("Hardness", unit), _cell(hardness_of(result), _in_draws(each, number)), meaning
    )
    perfect = (result.perfect or result).evasions
    evadable = (np.isinf(result.evasions.cost) & np.isfinite(perfect.cost)).sum()
    unknown = _cell(f"{result.unknown:,}", f"{evadable:,} can be evaded" if evadable else "")
    yield Row("Unknown", unknown, "Stopped this attacker, but not proven safe")


def _under_attack(result: AuditResult, costs: list[float], unit: str | None) -> Iterator[Row]:
    budget, evenness = result.evasions.budget, result.weight_evenness
    for cost in costs:
        yield Row(_after(cost, unit), _cell(detected_at(result, cost)))
    median = cost_between(result.certified_median_cost, result.median_cost, budget)
    yield Row(_in_unit("Median cost", unit), _cell(median), "The least that gets half through")
    meaning = f"What an evasion takes on average, counting at most {budget:g} for a sample"
    yield Row(_in_unit("Hardness", unit), _cell(hardness_of(result)), meaning)
    yield Row(
        "Weight evenness",
        _cell("n/a" if evenness is None else f"{evenness:.2f}"),
        "For linear models: 1 if all weights are alike, 0 if one holds everything",
        page_only=True,
    )


def _outcomes(result: AuditResult) -> Iterator[Row]:
    for status, meaning in STATUSES.items():
        count = (result.evasions.status == status).sum()
        if status == "safe":
            meaning = f"Proven against {safe_against(result)}"
        yield Row(status.title(), _cell(f"{count:,}"), meaning, page_only=status != "unknown")


def _how_to_read(results: Sequence[AuditResult]) -> str:
    intervals = "Ranges without attack are 95% confidence intervals."
    if all(result.evasions.exact.all() for result in results):
        return f"{intervals} Under attack, every figure is certified (proven)."
    draws = " Beside it stands how that varied over the draws." if results[0].draws[1:] else ""
    return (
        f"{intervals} Under attack, the truth lies in the range shown: its low end is certified "
        f"(proven), and its high end is what our attack left.{draws} {UNPROVEN}"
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


def _shared_unit(results: Sequence[AuditResult]) -> str | None:
    """What every model's costs count, if they are counts."""
    units = {counted_change(it.evasions.space) for it in results}
    return units.pop() if len(units) == 1 else None


def _after(cost: float, unit: str | None) -> str:
    if unit is None:
        return f"Detected at cost {cost:g}"
    return f"Detected after {counted(int(cost), unit)}"


def _in_unit(label: str, unit: str | None) -> str:
    return f"{label}, in {unit}s" if unit else label


def _cell(figure: str, aside: str = "") -> list[Text]:
    """The only cell of one model's row."""
    return [(Span(figure, "bold"), Span(aside, "aside"))]


def _estimate(rate: Estimate) -> list[Text]:
    return _cell(percent(rate.value), f"{percent(rate.low)} to {percent(rate.high)}")


def _in_draws(figures: list[float], worded: Callable[[float], str] = percent) -> str:
    if len(figures) == 1:
        return ""
    span = spread(figures, worded)
    return f"draws {span}" if " to " in span else "in every draw"
