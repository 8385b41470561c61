"""The security curves, with their legend and caption."""

from collections.abc import Iterator, Sequence
from functools import partial

from stockade.evaluation.result import AuditResult
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, Heading, Inline, Key, PageOnly, Plot, Span, Text
from stockade.report.formatting import counted_change, number
from stockade.report.plots.security_curves import draw_curves, has_panels, shown_up_to
from stockade.report.plots.svg import drawings, model_keys
from stockade.report.sections.figures import detected_at


def blocks(report: AuditReport) -> Iterator[Block]:
    results = report.results
    has_band = not all(it.evasions.exact.all() for it in report.perfect)
    yield PageOnly([Heading("How detection falls as the attacker changes more")])
    yield Plot(
        "Detection against the cost of changes. The table below gives the figures.",
        drawings(partial(draw_curves, results), str(shown_up_to(results))),
        legend=[*model_keys(it.name for it in results), *_kinds_of_line(results, has_band)],
        caption=list(_caption(report, has_band)),
    )


def _kinds_of_line(results: Sequence[AuditResult], has_band: bool) -> Iterator[Key]:
    if results[0].limited and not has_panels(results):
        yield Key("limited knowledge", mark="dotted")
        yield Key("perfect knowledge", mark="solid")
    elif has_band:
        yield Key("found", mark="solid")
    if has_band:
        yield Key("certified", mark="dashed")


def _caption(report: AuditReport, has_band: bool) -> Iterator[Text]:
    results = report.results
    proofs = (
        "The solid line is what is still detected after the evasions that we found. The dashed "
        "line is what is certified: proven to have no evasion. The truth lies in the band between "
        "them."
        if has_band
        else "What we found and what is certified (proven) coincide, so there is no band of doubt."
    )
    if results[0].limited:
        yield (
            Span("Limited knowledge: ", "bold"),
            f"The {'line' if has_panels(results) else 'dotted line'} is the median draw, and its "
            "band spans all draws. A better attacker could push it down towards that of perfect "
            "knowledge.",
        )
    yield (Span("Perfect knowledge: ", "bold"), proofs) if results[0].limited else proofs

    end, budget = shown_up_to(results), results[0].evasions.budget
    if end < budget:
        unit = counted_change(results[0].evasions.space)
        edge = f"{number(end)} {unit}{'s' * (end != 1)}" if unit else f"cost {number(end)}"
        rest: list[Inline] = [
            f"The plot ends at {edge}. From there to the budget of {number(budget)}, "
        ]
        if results[0].limited:
            limited = _beyond(results, end, has_band)
            rest += ["with limited knowledge ", *limited, " With perfect knowledge "]
        yield [*rest, *_beyond(report.perfect, end, has_band)]


def _beyond(results: Sequence[AuditResult], end: float, has_band: bool) -> Iterator[Inline]:
    """What each model detects between the end of the plot and the budget."""
    for at, result in enumerate(results, 1):
        first, last = detected_at(result, end), detected_at(result, result.evasions.budget)
        if first == last:
            course = f"stays at {last}"
        elif has_band:
            course = f"detects {first} at first, and {last} in the end"
        else:
            course = f"falls from {first} to {last}"
        yield from (Span(result.name, "name"), f" {course}", "; " if at < len(results) else ".")
