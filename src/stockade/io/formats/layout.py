"""Finds where a table starts in rows that may open with titles, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from stockade._util.formatting import counted, quoted, word_set
from stockade._util.privacy import Quoting
from stockade.io.schema import Schema
from stockade.io.tables.filler import FIGURE
from stockade.io.tables.raw_table import MISSING, column_names
from stockade.io.tables.roles import is_column_name
from stockade.samples.labels import meaning

Row = Sequence[str]

_MOST_TITLE_ROWS = 50
_FEW_VALUES = 5
_FEW_ROWS = 10
_USUAL_NAMES = word_set("label class target category text message body subject id url")
_UNIT = re.compile(
    r"[\[(]\D{1,12}[\])]|[$€£¥%#]|°[cf]?|usd|eur|gbp|chf|jpy|[kmg]i?b|bytes|bits|[kcm]?m|[km]?g"
    r"|[mμn]?s|sec(onds)?|min(utes)?|h|hours|d|days|months|years|count|pcs|chars"
)


@dataclass(frozen=True)
class TableStart:
    """The row where the data starts, the columns' names, and what was passed over to get there."""

    start: int
    names: list[str]
    has_header: bool
    notes: tuple[str, ...]


def find_layout(
    head: Sequence[Row], width: int, name: str, schema: Schema | None = None
) -> TableStart:
    """Lay out a table of `width` columns from its first rows, at least one of them not empty.

    With a `schema` the file may be a single row, so a header needs firmer evidence.
    """
    rows = {at: [cell.strip().casefold() for cell in row] for at, row in enumerate(head)}
    rows = {at: row for at, row in rows.items() if any(row)}
    full = [row for row in rows.values() if len(row) == width] or list(rows.values())
    columns = [_Column.of(cells) for cells in zip(*full, strict=False)]
    enough = median(map(_filled, full)) / 2
    wide = [at for at, row in rows.items() if _filled(row) > enough]
    data = (at for at in wide[:_MOST_TITLE_ROWS] if _is_data(rows[at], columns))
    first_data = next(data, wide[0] + 1)
    above = [at for at in wide if at < first_data and len(rows[at]) >= width - 1]
    header = max(above, key=lambda at: _header_rank(rows[at], at + 1 in rows), default=None)
    if schema is not None:
        first_data = next(at for at, row in rows.items() if len(row) >= len(full[0]))
        likely = first_data if header is None else header
        is_long = len(rows) > _FEW_ROWS
        is_usual = header is not None and is_long and not any(map(FIGURE.fullmatch, rows[header]))
        is_header = is_usual or (
            len(rows) > 1 and _is_plainly_header(rows[likely], columns, schema)
        )
        is_header |= all(map(is_column_name, rows[likely]))
        header = _named_header(head, width, schema, likely if is_header else None)
    top = first_data if header is None else header
    notes = _title_notes([head[at] for at in rows if at < top], name)
    if header is None:
        return TableStart(top, [str(position) for position in range(width)], False, notes)
    if len(rows) > 2 and _gives_units(rows.get(top + 1, []), columns):
        top, notes = top + 1, (*notes, f"{name}: passed over the row of units under the header.")
    return TableStart(top + 1, _names(head[header], width, columns[-1].is_empty), True, notes)


@dataclass(frozen=True)
class _Column:
    """What a column's cells are like."""

    counts: Counter[str]
    is_empty: bool
    holds_figures: bool
    holds_sentences: bool

    @classmethod
    def of(cls, cells: Row) -> "_Column":
        # The lower half is clear of titles.
        lower = [cell for cell in cells[len(cells) // 2 :] if cell not in MISSING]
        return cls(
            Counter(cells),
            is_empty=not lower,
            holds_figures=sum(bool(FIGURE.fullmatch(cell)) for cell in lower) > len(lower) / 2,
            holds_sentences=sum(" " in cell for cell in lower) > len(lower) / 2,
        )

    def is_named(self, cell: str, schema: Schema) -> bool:
        """Whether the cell is a usual name, or the only one among labels that is no label."""
        if self.counts[cell] > 1 or cell in MISSING:
            return False
        others = self.counts.keys() - {cell, *MISSING}
        heads_labels = bool(others) and all(map(schema.is_label, others))
        is_word = not (schema.is_label(cell) or self.holds_figures)
        return is_column_name(cell) or cell in _USUAL_NAMES or (heads_labels and is_word)

    def vote(self, cell: str) -> float:
        """Above zero if the cell is like the others, below if it is more like their name."""
        if cell in MISSING or self.is_empty:
            return 0
        if self.holds_figures:
            return 1 if FIGURE.fullmatch(cell) else -1
        if self.counts[cell] > 1:
            return 1
        if cell in _USUAL_NAMES:
            return -2
        if len(self.counts) == 2 and {meaning(value) for value in self.counts} == {True, False}:
            return 1
        if len(self.counts) <= min(_FEW_VALUES, self.counts.total() / 2):
            return -1
        return -0.5 if self.holds_sentences and " " not in cell else 0


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_data(row: Row, columns: list[_Column]) -> bool:
    if len(row) != len(columns):
        return False
    votes = [column.vote(cell) for cell, column in zip(row, columns, strict=True)]
    names_a_column = any(c in _USUAL_NAMES and v < 0 for c, v in zip(row, votes, strict=True))
    return sum(votes) >= 0 and not _counts_columns(row) and not (names_a_column and len(row) > 2)


def _gives_units(row: Row, columns: list[_Column]) -> bool:
    """Only known units count, so that a sample with words for numbers is still scored."""
    filled = [pair for pair in zip(row, columns, strict=False) if pair[0] not in MISSING]
    are_units = all(_UNIT.fullmatch(cell) for cell, _ in filled)
    return len(row) > 1 and are_units and any(column.holds_figures for _, column in filled)


def _named_header(
    head: Sequence[Row], width: int, schema: Schema, likely: int | None
) -> int | None:
    """The first row with the most of the schema's names, if any has one, or else the likely one."""
    if not schema.has_header:
        return likely
    hits = [len(schema.found_in(column_names(row))) for row in head[:_MOST_TITLE_ROWS]]
    return hits.index(max(hits)) if 2 * max(hits) >= min(width, len(schema.names)) else likely


def _is_plainly_header(row: Row, columns: list[_Column], schema: Schema) -> bool:
    """Whether a row is too unlike the others to be one of a few samples."""
    pairs = list(zip(row, columns, strict=False))
    over_figures = [cell for cell, column in pairs if column.holds_figures]
    if over_figures and not any(it in MISSING or FIGURE.fullmatch(it) for it in over_figures):
        return True
    return _counts_columns(row) or any(column.is_named(cell, schema) for cell, column in pairs)


def _counts_columns(row: Row) -> bool:
    """Whether this is the header 0, 1, 2, ... that pandas writes for columns without names."""
    numbers = [cell for cell in row if FIGURE.fullmatch(cell)]
    return len(numbers) > 3 and numbers == [str(position) for position in range(len(numbers))]


def _header_rank(row: Row, touches_next_row: bool) -> tuple[int, int, bool]:
    return len(set(row) - {""}), len(_USUAL_NAMES.intersection(row)), touches_next_row


def _names(header: Row, width: int, last_is_empty: bool) -> list[str]:
    if len(header) < width:  # R leaves out the name of its column of row names.
        header = [*header, ""] if last_is_empty else ["", *header]
    return column_names([*header[:width], *filter(str.strip, header[width:])])


def _title_notes(titles: list[Row], name: str) -> tuple[str, ...]:
    if not titles:
        return ()
    first = quoted(" ".join(titles[0]).strip())
    passed = f"{name}: passed over {counted(len(titles), 'row')} above the table"
    return (Quoting(passed, f", from {first}", "."),)
