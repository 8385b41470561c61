"""Finds how a CSV file separates, quotes and pads its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from stockade.io.formats.layout import Row
from stockade.io.sources.files import HEAD_ROWS
from stockade.io.tables.roles import is_column_name
from stockade.samples.labels import meaning

# The rarer a character is in values, the more it means that every row has as many of it.
SEPARATORS = "\t;|,"
PLAIN_NUMBER = re.compile(r"\s*+[-+]?(?:\d*+[.,])?\d++\s*+")
QUOTING: tuple[dict[str, Any], ...] = (
    {},
    {"escapechar": "\\"},
    {"quoting": csv.QUOTE_NONE},  # For files whose quotation marks are just part of the text.
)
_NO_SEPARATOR = "\x1f"
# In a sentence, a separator comes before a space or a line's end, or between thousands.
_UNLIKE_PROSE = re.compile(r'[,;|](?:[^\s\d]| "|(?!\d{3}\b)\d)')
_SAMPLE_CHARACTERS = 65536


@dataclass(frozen=True)
class Dialect:
    """A separator, the csv module's options for quoting, and whether spaces pad the cells."""

    separator: str
    quoting: dict[str, Any]
    is_padded: bool = True

    @property
    def options(self) -> dict[str, Any]:
        return {"delimiter": self.separator, "skipinitialspace": self.is_padded, **self.quoting}

    def rows(self, lines: Iterable[str]) -> Any:
        return csv.reader((line + "\n" for line in lines), strict=True, **self.options)

    def head(self, lines: list[str]) -> list[Row]:
        """The first rows, or none if their quoting is broken."""
        try:
            return list(islice(self.rows(lines), HEAD_ROWS))
        except csv.Error:
            return []


def find_dialect(lines: list[str], separators: str, holds_one_text: bool) -> Dialect:
    """The dialect of a file that starts with these lines."""
    start = "\n".join(lines)[:_SAMPLE_CHARACTERS]
    dialect = _most_regular(lines, separators, start)
    if holds_one_text and _splits_sentences(lines, dialect, start):
        return _most_regular(lines, _NO_SEPARATOR, start)
    return dialect


def with_quoting_of(body: list[str], dialect: Dialect, width: int) -> Dialect:
    """The dialect, with the first way of quoting under which these rows are whole, if any."""
    if not any('"' in line for line in body):
        return dialect
    has_a_row_a_line = width > 1 and all(it.count(dialect.separator) == width - 1 for it in body)
    for candidate in (replace(dialect, quoting=quoting) for quoting in QUOTING):
        rows, done = candidate.rows(body), 0
        try:
            for row in rows:
                if not fits(row, width) or (has_a_row_a_line and rows.line_num > done + 1):
                    break
                done = rows.line_num
        except csv.Error:
            # A last row that breaks off is refused in its turn.
            done += done == len(body) - 1 and not dialect.quoting
        if done == len(body):
            return candidate
    return dialect


def fits(row: Row, width: int) -> bool:
    """Whether a row has this many cells, not counting gaps after them, or is blank."""
    return len(row) == width or is_blank(row[width:] if len(row) > width else row)


def usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    widths = [len(row) for row in rows if not is_blank(row)]
    if not widths:
        return 0, 0
    width, count = max(Counter(widths).items(), key=lambda item: item[::-1])
    return width, count / len(widths)


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def _most_regular(lines: list[str], separators: str, start: str) -> Dialect:
    """The dialect that gives the most rows the same number of cells."""
    best, best_share = Dialect(_NO_SEPARATOR, {}), 0.5
    for dialect in (Dialect(it, quoting) for it in separators for quoting in QUOTING):
        width, share = usual_width(dialect.head(lines))
        if width > 1 and share > best_share:
            best, best_share = dialect, share
    if best.separator == _NO_SEPARATOR:
        spaced = Dialect(" ", {})
        cells = [cell for row in spaced.head(lines) for cell in row]
        if sum(bool(PLAIN_NUMBER.fullmatch(cell)) for cell in cells) > len(cells) / 2:
            return spaced
        best = best if best.head(lines) else replace(best, quoting=QUOTING[-1])
    # Spaces after separators are padding if most have them, and otherwise belong to the values.
    separator = best.separator
    is_padded = start.count(separator + " ") > start.count(separator) * 0.9
    return replace(best, is_padded=is_padded or separator + ' "' in start)


def _splits_sentences(lines: list[str], dialect: Dialect, start: str) -> bool:
    """Whether the separators are only the punctuation in one column of texts."""
    rows = [row for row in dialect.head(lines) if not is_blank(row)]
    if not rows or dialect.separator == "\t":
        return False
    if usual_width(replace(dialect, quoting={}).head(lines))[0] == 1:
        return True
    if any(map(is_column_name, rows[0])):
        return len(rows[0]) == 1
    is_labelled = any(
        all(len(row) > 1 and meaning(row[end]) is not None for row in rows[1:]) for end in (0, -1)
    )
    is_prose = not _UNLIKE_PROSE.search(start)
    return dialect.separator == " " or (is_prose and not (is_labelled and len(rows) > 1))
