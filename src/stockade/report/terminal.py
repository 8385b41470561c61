"""Renders a report's summary as plain text, with nothing in it that could steer a terminal."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from stockade._util.formatting import inert, shortened
from stockade.report.blocks import (
    Block,
    Bullets,
    Heading,
    Inline,
    Key,
    Notice,
    Paragraph,
    Span,
    Table,
    Text,
    Title,
    inlines,
    summary_of,
)

_WIDTH = 100
_GAP = "   "
_LONGEST_NAME = 30


def as_text(blocks: Iterable[Block]) -> str:
    """The summary. Notices come last, where they stay on the screen."""
    summary = list(summary_of(blocks))
    notices = [block for block in summary if isinstance(block, Notice)]
    others = [block for block in summary if not isinstance(block, Notice)]
    lines = [*chain(*map(_lines, others)), "", *chain(*map(_lines, notices))]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Title(text) | Paragraph(text):
            yield _plain(text)
        case Heading(text, level):
            yield f"\n== {_plain(text)}" if level == 2 else f"{_plain(text)}:"
        case Notice(text, tone):
            # Capitals stand in for the page's red.
            yield _plain(text).replace("failed", "FAILED", 1) if tone == "failed" else _plain(text)
        case Bullets(items, are_notes):
            yield from (("Note: " if are_notes else "  ") + _plain(item) for item in items)
        case Table(as_list=True):
            yield from _as_list(block)
        case Table():
            yield from (f"\n{part}\n" for part in _aligned(block))


def _plain(text: Text) -> str:
    return inert("".join(map(_words, inlines(text)))).strip()


def _words(inline: Inline) -> str:
    match inline:
        case Span(text, "aside"):
            return text and f" ({text})"
        case Span(text) | str(text):
            return text
        case Key(label):
            return shortened(label, _LONGEST_NAME)
    return ""


def _as_list(table: Table) -> Iterator[str]:
    """`- lr: accuracy 93.0%, training 0.7 ms`."""
    # An abbreviation keeps its capitals.
    names = [name if name.isupper() else name.lower() for name in map(_plain, table.columns)]
    for _, rows in table.groups:
        for row in rows:
            figures = (f"{name} {_plain(it)}" for name, it in zip(names, row.cells, strict=True))
            label = _plain([*inlines(row.label), Span(row.note, "aside")])
            yield f"- {label}: {', '.join(figures)}"


def _aligned(table: Table) -> Iterator[str]:
    """The table in as many parts as it takes for a terminal not to wrap its lines."""
    grid = [["", *map(_plain, table.columns)]]
    for title, rows in table.groups:
        if title:
            grid.append([_plain(title), *[""] * len(table.columns)])
        indent = "  " if title else ""
        grid += [[indent + _plain(row.label), *map(_plain, row.cells)] for row in rows]
    labels, *columns = zip(*grid, strict=True)
    lines = start = [label.ljust(max(map(len, labels))) for label in labels]
    for column in columns:
        cells = [_GAP + cell.rjust(max(map(len, column))) for cell in column]
        if lines is not start and len(lines[0] + cells[0]) > _WIDTH:
            yield "\n".join(map(str.rstrip, lines))
            lines = start
        lines = [line + cell for line, cell in zip(lines, cells, strict=True)]
    yield "\n".join(map(str.rstrip, lines))
