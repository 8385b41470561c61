"""Detection under the tricks that rewrite a whole message."""

from collections.abc import Iterator, Sequence
from typing import Any

from stockade._util.formatting import counted
from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.evaluation.result import AuditResult
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, Bullets, Heading, Paragraph, Row, Span, Table, Text
from stockade.report.formatting import interval, percent
from stockade.report.json import attributes
from stockade.report.plots.svg import model_keys
from stockade.report.sections.figures import UNPROVEN

_MEANINGS = {
    "padding": "Any amount of text before or after the message, on lines of its own",
    "lookalikes": "Letters of other scripts, fullwidth forms and digits",
    "invisible": "Characters that take no room, inside each word",
    "spacing": "Letters apart, words in pieces, or words joined",
    "hidden_html": "Text that a filter reads and a person does not see",
}
_HOW_TO_READ = (
    "The share still detected when each whole message is rewritten, which the costs above leave "
    "out."
)
_RANGES = "A range runs from what is certified (proven) to what the variants that we tried left."


def blocks(report: AuditReport) -> Iterator[Block]:
    results = report.results
    if not (names := list(dict.fromkeys(name for it in results for name in it.tricks))):
        return
    rows = {
        name: Row(name, [_cell(it.tricks.get(name)) for it in results], _MEANINGS.get(name, ""))
        for name in names
    }
    groups = {
        "Alone": [row for name, row in rows.items() if name in _MEANINGS],
        "Together": [row for name, row in rows.items() if name not in _MEANINGS],
    }
    yield Heading("Tricks that cost nothing")
    yield Table(model_keys(it.name for it in results), [it for it in groups.items() if it[1]])
    yield Paragraph(" ".join(_how_to_read(results)), "muted")
    yield Bullets(list(_notes(results)), are_notes=True)


def tricks_record(result: AuditResult) -> dict[str, Any]:
    """One model's `tricks` in result.json."""
    return {
        name: {
            **attributes(outcome, "detection_rate", "certified_rate", "tried", "is_estimate"),
            **attributes(outcome, "variants", "queries", "refused", "unanswered_rate", "doubt"),
        }
        for name, outcome in result.tricks.items()
    }


def _cell(outcome: TrickOutcome | None) -> Text:
    if outcome is None:
        return "not tried"
    rates = interval(outcome.certified_rate, outcome.detection_rate, percent)
    if outcome.unanswered_rate:
        rates += f" (and {percent(outcome.unanswered_rate)} unanswered)"
    return Span(rates, "bold")


def _how_to_read(results: Sequence[AuditResult]) -> Iterator[str]:
    yield _HOW_TO_READ
    outcomes = [it for result in results for it in result.tricks.values()]
    open_ended = [it for it in outcomes if it.certified_rate < it.detection_rate]
    if any(it.certified_rate for it in open_ended):
        yield _RANGES
    if not all(it.certified_rate for it in open_ended):
        yield UNPROVEN


def _notes(results: Sequence[AuditResult]) -> Iterator[str]:
    if results[0].limited:
        yield "The tricks are those of an attacker who knows the model."
    for result in results:
        whose, outcomes = f"{result.name}: " if results[1:] else "", result.tricks.values()
        if drawn := next((it for it in outcomes if it.is_estimate), None):
            yield (
                f"{whose}The variants were tried on a seeded draw of {drawn.tried:,} of the "
                f"{round(drawn.weights.sum()):,} samples detected, so what they left is an "
                "estimate. More effort draws more. Proofs cover every sample."
            )
        for doubt in (it.doubt for it in outcomes if it.doubt):
            yield f"{whose}Every proof about padding was dropped, because {doubt}."
        if refused := sum(it.refused for it in outcomes):
            yield (
                f"{whose}The model failed on {counted(refused, 'rewritten sample')}. It did not "
                "flag them, so they count as lost. If your system holds back what it cannot "
                "score, add the share that is unanswered."
            )
