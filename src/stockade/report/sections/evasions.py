"""A few samples that get through, cut down to what a reader needs to see."""

import re
from collections.abc import Iterator

import numpy as np

from stockade._util.formatting import shortened
from stockade._util.privacy import masked
from stockade.attacks.evasions import Alteration, Evasions
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import (
    Block,
    Heading,
    Inline,
    PageOnly,
    Paragraph,
    Row,
    Span,
    Style,
    Table,
)
from stockade.report.disclosure import disclosed_evasion
from stockade.report.formatting import cell_text, priced_between
from stockade.report.plots.svg import model_keys
from stockade.threat.space import Space
from stockade.threat.text.kinds import TEXT_EDITS
from stockade.threat.text.rewording import Piece

_QUANTILES = (0.1, 0.5, 0.9)
_OPENING = 160
_CONTEXT = 50
_MOST_MARKS = 10
_LONGEST_MARK = 400
_WORDS_SHOWN = 30
_CELLS_SHOWN = 12


def blocks(report: AuditReport) -> Iterator[Block]:
    models = zip(model_keys(it.name for it in report.results), report.results, strict=True)
    evaded = [(model, result.evasions) for model, result in models if result.levers]
    if not evaded:
        return
    meaning: list[Inline] = ["From cheap to dear. The model itself scored each of these as benign."]
    if report.results[0].limited:
        meaning.append(" They were made with limited knowledge, and cheaper evasions may exist.")
    if not report.data.shows_samples:
        meaning.append(" Only their positions and the changes are shown; ")
        meaning += [Span("--show-samples", "code"), " adds identifiers and excerpts."]
    yield Heading("Samples that get through")
    yield Paragraph(meaning, "muted")
    for position, (model, evasions) in enumerate(evaded):
        cards = [PageOnly(_card(report, evasions, at), "card") for at in _telling(evasions)]
        yield PageOnly(cards, fold=model, is_open=position == 0)


def _telling(evasions: Evasions) -> list[int]:
    """A cheap evasion, a typical one and a dear one; fewer if they make the same changes."""
    evaded = np.flatnonzero(evasions.status == "evaded")
    ranked = evaded[np.argsort(evasions.cost[evaded], kind="stable")].tolist()
    spread = (ranked[int(share * len(ranked))] for share in _QUANTILES)
    return list({frozenset(evasions.edits.changes(at)): at for at in spread}.values())


def _card(report: AuditReport, evasions: Evasions, at: int) -> Iterator[Block]:
    price = priced_between(evasions.lower_bound[at], evasions.cost[at], evasions.space)
    basis = "proven cheapest" if evasions.exact[at] else "this is the cheapest found"
    basis = "first budget that got through" if report.results[0].limited else basis
    name = shortened(report.names[at], 120) if report.names else f"Sample {evasions.edits.rows[at]}"
    title = Span(price.capitalize(), "bold"), Span(f" ({basis}) ", "muted"), Span(name, "muted")
    yield Paragraph(title, "title")

    table = evasions.space.table
    changes, texts = disclosed_evasion(evasions, at, report.data.shows_samples)
    for column, pieces in texts:
        if table.names:
            yield Paragraph(str(table.name(column)), "muted")
        yield Paragraph(excerpt(pieces), "quote")
    for edit in reversed(TEXT_EDITS):
        if words := [change for change in changes if change.action == edit.name]:
            label = Span(edit.label, "added" if edit.appends else "disguised")
            yield Paragraph([label, *_listed(words)], "words")
    if actions := [change for change in changes if change.action == "act"]:
        yield Paragraph([Span("Actions", "added"), *_listed(actions)], "words")
    styles: dict[str, Style] = {"set": "disguised", "follows": "muted"}
    cells = [
        Row(
            shortened(it.name),
            [cell_text(it.old), Span(cell_text(it.new), styles[it.action])],
            _cause(it, evasions.space),
        )
        for it in changes
        if it.action in styles
    ]
    if cells:
        columns = ("Was", "Becomes") if report.data.shows_samples else ("Change", "Value")
        yield Table(columns, [("Column", cells[:_CELLS_SHOWN])], "cells")
    if cells[_CELLS_SHOWN:]:
        yield Paragraph(f"and {len(cells) - _CELLS_SHOWN} more", "muted")


def _cause(change: Alteration, space: Space) -> str:
    """Why a cell changed that the attacker did not set."""
    if change.action != "follows" or space.rules is None:
        return ""
    derived = {masked(str(space.table.name(column))) for column in space.rules.derived}
    return "by its formula" if masked(change.name) in derived else "by the actions"


def _listed(words: list[Alteration]) -> Iterator[Inline]:
    for position, word in enumerate(words[:_WORDS_SHOWN]):
        yield from (", " if position else " ", Span(shortened(word.name), "name"))
        if word.times > 1:
            yield f" \N{MULTIPLICATION SIGN}{word.times}"
    if words[_WORDS_SHOWN:]:
        yield f" and {len(words) - _WORDS_SHOWN} more"


def excerpt(pieces: list[Piece]) -> list[Inline]:
    """The opening of a message and the surroundings of its edits, with the rest elided."""
    # Kept and marked pieces alternate, and added words close the message.
    if len(pieces) > 2 * _MOST_MARKS + 3:
        start = excerpt(pieces[: 2 * _MOST_MARKS + 1])
        end = excerpt(pieces[-1:]) if pieces[-1][0] == "added" else []
        return [*start, Span(" […more disguised words] ", "muted"), *end]
    shown: list[Inline] = []
    for position, (kind, text) in enumerate(pieces):
        if kind == "kept":
            shown += _elided(re.sub(r"\s+", " ", text), _CONTEXT if position else _OPENING)
        else:
            shown.append(Span(shortened(text, _LONGEST_MARK), kind))
    return shown


def _elided(text: str, opening: int) -> list[Inline]:
    if len(text) <= opening + 2 * _CONTEXT:
        return [text]
    # Cut between words, where the script has spaces.
    start = text[:opening].rpartition(" ")[0] or text[:opening]
    end = text[-_CONTEXT:].partition(" ")[2] or text[-_CONTEXT:]
    return [start, Span(" […] ", "muted"), end]
