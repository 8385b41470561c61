"""The changes that evasions make most often."""

from collections.abc import Iterator

from stockade._util.formatting import shortened
from stockade.evaluation.levers import Lever
from stockade.evaluation.result import AuditResult
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Bar, Block, Heading, Key, PageOnly, Paragraph, Row, Span, Table
from stockade.report.formatting import percent
from stockade.report.plots.svg import model_keys
from stockade.threat.text.kinds import text_edit_names

_SHOWN = 10


def blocks(report: AuditReport) -> Iterator[Block]:
    results = report.results
    if not any(result.levers for result in results):
        return
    meaning = (
        "The share of evasions that make each change. Block one, and the attacker takes the next "
        "best."
    )
    if results[0].limited:
        meaning += " These are the evasions made with limited knowledge, in the median draw."
    yield Heading("What evasions lean on")
    yield Paragraph(meaning, "muted")
    yield PageOnly(map(_of_model, model_keys(it.name for it in results), results), "columns")


def _of_model(model: Key, result: AuditResult) -> Block:
    rows = [_row(lever, model.colour) for lever in result.levers[:_SHOWN]]
    none = f"No evasion was found{' with limited knowledge' if result.limited else ''}."
    table = Table([], [("", rows)], "levers") if rows else Paragraph(none, "muted")
    return PageOnly([Heading(model, 3), table])


def _row(lever: Lever, colour: str) -> Row:
    is_numbered = lever.action not in text_edit_names() and lever.name.isdecimal()
    action = Span(f"{lever.action} column " if is_numbered else f"{lever.action} ", "muted")
    label = action, Span(shortened(lever.name), "name")
    return Row(label, [Bar(lever.share, colour), percent(lever.share)])
