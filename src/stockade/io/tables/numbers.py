"""Numbers as people write them: `1.234,5`, `1,234.5`, `1 234,5`, `$12`, `12 kg`, `(12.30)`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from stockade._util.errors import InputError
from stockade._util.formatting import quoted
from stockade.io.tables.raw_table import RawTable, holds_text, is_missing, mostly, spread_sample


def _spelling(groups: str, mark: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{groups} '\u2019]\d{{3}})+|\d+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_SPELLINGS = {".": _spelling(",", "."), ",": _spelling(".", ",")}
_PLAIN = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}
_FEWEST_TO_JUDGE = 10
_AMBIGUOUS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")
_UNIT = re.compile(r"^([-+]?)([$€£¥]) ?|(?<=\d)( ?[%$€£¥]| [^\W\d]{1,7})$")
# Accountants bracket a negative amount, with its unit inside or outside.
_BRACKETED = re.compile(r"([$€£¥]?) ?\( ?([^()]{1,40}?) ?\)( ?[^\d()]*)")


def is_ambiguous(cell: str) -> bool:
    """Whether this is a number such as `1.234`, which may be a little over one or a thousand."""
    return _AMBIGUOUS.fullmatch(cell) is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark under which more of these cells are numbers, if there is one."""
    texts = {_bare(cell)[0] for cell in cells if "," in cell or "." in cell}
    points, commas = (sum(bool(it.fullmatch(text)) for text in texts) for it in _SPELLINGS.values())
    return None if points == commas else "." if points > commas else ","


def mixes_units(column: Any) -> bool:
    """Whether a column was left as strings because its numbers are in different units."""
    if not holds_text(column):
        return False
    sample = [cell for cell in spread_sample(column) if not is_missing(cell)]
    return _holds_numbers(sample) and _usual_unit(sample) is None


def respell_numbers(
    table: RawTable,
    columns: Iterable[str],
    keep_units: Collection[str],
    certain: Collection[str] = (),
) -> tuple[Any, list[str]]:
    """The table's cells, with the numbers in these columns written plainly, and notes on it.

    This happens file by file, because each file has its own habits. The `certain` columns
    are known to hold numbers, however few of their cells do.
    """
    samples = {
        name: [cell for cell in spread_sample(table.cells[name]) if not is_missing(cell)]
        for name in columns
        if holds_text(table.cells[name])
    }
    for name in samples.keys() & certain:
        samples[name] = [cell for cell in samples[name] if _holds_numbers([cell])]
    samples = {name: sample for name, sample in samples.items() if _holds_numbers(sample)}
    usual_mark = table.decimal_mark or decimal_mark(
        cell for sample in samples.values() for cell in sample if isinstance(cell, str)
    )
    cells, notes = table.cells.copy(deep=False), []
    for name in samples:
        texts = [cell for cell in cells[name].unique().tolist() if isinstance(cell, str)]
        unit = _usual_unit(samples[name])
        if unit is None or (unit and name in keep_units):
            continue
        mark = (
            decimal_mark(texts) or usual_mark or _assumed_mark(texts, table, name, name in certain)
        )
        plain = {text: _plain(text, mark, unit) for text in texts}
        cells[name] = [plain.get(cell, cell) for cell in cells[name].tolist()]
        if unit:
            notes.append(f"Read column {quoted(name)} as numbers of the unit {quoted(unit)}.")
    return cells, notes


@dataclass(frozen=True)
class Notation:
    """How a column's first cells write numbers, by which each later cell is read on its own."""

    start: RawTable
    column: str
    mark: str | None
    unit: str

    @classmethod
    def of(cls, start: RawTable, column: str) -> "Notation":
        cells = start.cells[column].dropna().unique().tolist()
        texts = [it for it in cells if isinstance(it, str) and _holds_numbers([it])]
        mark = decimal_mark(texts) or start.decimal_mark
        if mark is None and any(is_ambiguous(_bare(text)[0]) for text in texts):
            mark = _assumed_mark(texts, start, column, may_be_excerpt=True)
        return cls(start, column, mark, (texts and _usual_unit(texts)) or "")

    def respelled(self, cells: Any) -> Any:
        if not holds_text(cells):
            return cells
        plain = {it: self._plain(it) for it in cells.unique().tolist() if isinstance(it, str)}
        return cells.map(lambda cell: plain.get(cell, cell))

    def _plain(self, cell: str) -> str:
        mark = self.mark or decimal_mark([cell])
        return _plain(cell, mark or _assumed_mark([cell], self.start, self.column, True), self.unit)


def _bare(cell: str) -> tuple[str, str]:
    """The cell without its unit, and the unit."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-")
    if bracketed := _BRACKETED.fullmatch(text):
        text = "-" + "".join(bracketed.groups())
    unit = _UNIT.search(text)
    if unit is None:
        return text, ""
    return text.replace(unit[0], unit[1] or ""), (unit[2] or unit[3]).strip()


def _holds_numbers(sample: list[Any]) -> bool:
    texts = [_bare(cell)[0] for cell in sample if isinstance(cell, str)]
    others = sum(not any(it.fullmatch(text) for it in _SPELLINGS.values()) for text in texts)
    return mostly(len(sample) - others, len(sample))


def _usual_unit(sample: list[Any]) -> str | None:
    """The unit of nearly every cell, which may be the empty one. None if they disagree."""
    units = Counter(_bare(cell)[1] if isinstance(cell, str) else "" for cell in sample)
    [(unit, count)] = units.most_common(1)
    return unit if mostly(count, len(sample)) else None


def _assumed_mark(texts: list[str], table: RawTable, column: str, may_be_excerpt: bool) -> str:
    """The decimal mark where no number shows it. Only the separator is left to go by."""
    doubtful = [text for text in texts if is_ambiguous(_bare(text)[0])]
    if not doubtful or table.separator == ",":
        return "."
    # Thousands would leave some numbers without a point, but a few rows need not show any.
    is_excerpt = may_be_excerpt and len(texts) < _FEWEST_TO_JUDGE
    has_three_decimals = len(doubtful) == len(texts) and not is_excerpt
    if "." in doubtful[0] and (table.separator != ";" or has_three_decimals):
        return "."
    raise InputError(
        f"{table.source.name}: {quoted(doubtful[0])} in column {quoted(column)} could be a "
        "fraction or thousands; save the numbers without thousands separators and with a "
        "decimal point, or leave the column out with --drop"
    )


def _plain(cell: str, mark: str, unit: str) -> str:
    text, own_unit = _bare(cell)
    is_number = own_unit in ("", unit) and _SPELLINGS[mark].fullmatch(text)
    return text.translate(_PLAIN[mark]) if is_number else cell
