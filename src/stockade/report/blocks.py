"""The kinds of block that a report is described in.

The page shows every block. The summary, in a terminal or a notebook, leaves out `PageOnly`, and
a terminal leaves out plots too. Blocks hold plain text, which the renderers escape.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

Style = Literal["bold", "muted", "aside", "code", "name", "added", "disguised"]


@dataclass(frozen=True)
class Span:
    """Words in a style, which with an `anchor` link to that heading.

    An `aside` qualifies a figure, and a `name` comes from the user.
    """

    text: str
    style: Style
    anchor: str = ""


@dataclass(frozen=True)
class Key:
    """A label with its mark in the plots: a glyph, or a `solid`, `dashed` or `dotted` line."""

    label: str
    colour: str = "gray"
    mark: str = "●"


@dataclass(frozen=True)
class Bar:
    """A share from 0 to 1, drawn as a bar."""

    share: float
    colour: str


Inline = str | Span | Key | Bar
Text = Inline | Sequence[Inline]


@dataclass(frozen=True)
class Title:
    """The first block of a report: its finding, and for the page, what was examined."""

    text: str
    subject: str = ""


@dataclass(frozen=True)
class Heading:
    """The start of a section, or with `level` 3, of a part of one."""

    text: Text
    level: Literal[2, 3] = 2
    anchor: str = ""


@dataclass(frozen=True)
class Paragraph:
    """Running text. `style` is how the page sets it."""

    text: Text
    style: Literal["", "lead", "muted", "legend", "title", "words", "quote", "footer"] = ""


@dataclass(frozen=True)
class Notice:
    """A paragraph that must not be missed. The page colours it, and a terminal prints it last."""

    text: Text
    tone: Literal["passed", "warning", "failed"] = "warning"


@dataclass(frozen=True)
class Bullets:
    """A list, which may be empty. A terminal puts "Note:" before each item if they `are_notes`."""

    items: Sequence[Text]
    are_notes: bool = False


@dataclass(frozen=True)
class Row:
    """A table's row. `note` is small print under the label, and `style` a class in report.css."""

    label: Text
    cells: Sequence[Text]
    note: str = ""
    style: str = ""
    page_only: bool = False


@dataclass(frozen=True)
class Table:
    """Groups of rows, each with a title, under the same columns. `style` is a class in report.css.

    A terminal aligns the columns, or with `as_list` gives each row as a line of prose.
    """

    columns: Sequence[Text]
    groups: Sequence[tuple[Text, Sequence[Row]]]
    style: str = "figures"
    as_list: bool = False


@dataclass(frozen=True)
class Plot:
    """A picture, drawn only if it is shown. `description` is for those who cannot see it.

    `drawings` return `<svg>` elements. Those are not escaped, so users' text belongs in `legend`.
    Text would shrink with a wide plot, so there may be a second drawing, for a phone.
    """

    description: str
    drawings: Sequence[Callable[[], str]]
    title: str = ""
    legend: Sequence[Key] = ()
    caption: Sequence[Text] = ()


@dataclass(frozen=True)
class PageOnly:
    """Blocks that the summary leaves out. Given as a generator, they cost it nothing.

    With a `fold`, they stand under that title, which opens and closes them.
    """

    blocks: Iterable["Block"]
    layout: Literal["", "columns", "panels", "scatter", "card"] = ""
    fold: Text = ""
    is_open: bool = False


Block = Title | Heading | Paragraph | Notice | Bullets | Table | Plot | PageOnly


def summary_of(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks and rows that a terminal or a notebook shows."""
    for block in blocks:
        if isinstance(block, Table):
            groups = [
                (title, [row for row in rows if not row.page_only]) for title, rows in block.groups
            ]
            yield replace(block, groups=groups)
        elif not isinstance(block, PageOnly):
            yield block


def inlines(text: Text) -> Sequence[Inline]:
    """The pieces of a text, which may be a single one."""
    return [text] if isinstance(text, Inline) else text
