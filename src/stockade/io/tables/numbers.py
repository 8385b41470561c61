"""Numbers as people write them: `1.234,5`, `1,234.5`, `1 234,5`, `$12`, `12 kg`, `(12.30)`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stockade._util.formatting import quoted
from stockade.io.tables.raw_table import CellError, RawTable, filled_sample, holds_text, mostly


def _spelling(groups: str, mark: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{groups} '\u2019]\d{{3}})+|\d+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_SPELLINGS = {".": _spelling(",", "."), ",": _spelling(".", ",")}
_PLAIN = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}
_FEWEST_TO_JUDGE = 10
# Such a number may be a little over one, or a thousand.
_AMBIGUOUS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")
_UNIT = re.compile(r"^([-+]?)([$€£¥]) ?|(?<=\d)( ?[%$€£¥]| [^\W\d]{1,7})$")
# Accountants bracket a negative amount, with its unit inside or outside.
_BRACKETED = re.compile(r"([$€£¥]?) ?\( ?([^()]{1,40}?) ?\)( ?[^\d()]*)")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark under which more of these cells are numbers, if there is one."""
    texts = {_bare(cell)[0] for cell in cells if "," in cell or "." in cell}
    points, commas = (sum(bool(it.fullmatch(text)) for text in texts) for it in _SPELLINGS.values())
    return None if points == commas else "." if points > commas else ","


def mixes_units(column: Any) -> bool:
    """Whether a column was left as strings because its numbers are in different units."""
    sample = filled_sample(column) if holds_text(column) else []
    return holds_numbers(sample) and _usual_unit(sample) is None


@dataclass
class Notation:
    """How one column of a file writes its numbers. Later rows may show a `mark` not yet known.

    If the column `is_certain` to hold numbers, the file may be an excerpt of a few rows.
    """

    mark: str | None
    unit: str = ""
    is_certain: bool = False

    def respelled(self, table: RawTable, column: str) -> Any:
        """The column's cells, with the numbers among them written plainly."""
        cells = table.cells[column]
        if not holds_text(cells):
            return cells
        texts = [cell for cell in cells.unique().tolist() if isinstance(cell, str)]
        self.mark = self.mark or decimal_mark(texts) or self._assumed_mark(texts, table, column)
        plain = {text: _plain(text, self.mark or ".", self.unit) for text in texts}
        return pd.Series([plain.get(it, it) for it in cells.tolist()], cells.index, name=column)

    def _assumed_mark(self, texts: list[str], table: RawTable, column: str) -> str | None:
        """The decimal mark where no number shows it. Only the separator is left to go by."""
        doubtful = [text for text in texts if _AMBIGUOUS.fullmatch(_bare(text)[0])]
        if not doubtful:
            return None
        # Thousands would leave some numbers without a point, but a few rows need not show any.
        is_excerpt = self.is_certain and len(texts) < _FEWEST_TO_JUDGE
        has_three_decimals = len(doubtful) == len(texts) and not is_excerpt
        is_point = "." in doubtful[0] and (table.separator != ";" or has_three_decimals)
        if is_point or table.separator == ",":
            return "."
        index = (table.cells[column] == doubtful[0]).idxmax()
        raise CellError(
            f"{table.place(index)}: {quoted(doubtful[0])} in column {quoted(column)} could be a "
            "fraction or thousands; save the numbers without thousands separators and with a "
            "decimal point, or leave the column out with --drop",
            index,
        )


def notations_in(
    table: RawTable, columns: Iterable[str], certain: Collection[str] = ()
) -> dict[str, Notation]:
    """The notation of each of these columns that holds numbers as text, in one unit.

    The `certain` columns are known to hold numbers, however few of their cells do.
    """
    samples = {it: filled_sample(table.cells[it]) for it in columns if holds_text(table.cells[it])}
    for name in samples.keys() & certain:
        samples[name] = [cell for cell in samples[name] if holds_numbers([cell])]
    samples = {name: sample for name, sample in samples.items() if holds_numbers(sample)}
    usual_mark = table.decimal_mark or decimal_mark(
        cell for sample in samples.values() for cell in sample if isinstance(cell, str)
    )
    notations = {}
    for name, sample in samples.items():
        if (unit := _usual_unit(sample)) is not None:
            texts = (it for it in table.cells[name].unique().tolist() if isinstance(it, str))
            notations[name] = Notation(decimal_mark(texts) or usual_mark, unit, name in certain)
    return notations


def unit_notes(notations: Mapping[str, Notation]) -> list[str]:
    return [
        f"Read column {quoted(name)} as numbers of the unit {quoted(notation.unit)}."
        for name, notation in notations.items()
        if notation.unit
    ]


def _bare(cell: str) -> tuple[str, str]:
    """The cell without its unit, and the unit."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-")
    if bracketed := _BRACKETED.fullmatch(text):
        text = "-" + "".join(bracketed.groups())
    unit = _UNIT.search(text)
    if unit is None:
        return text, ""
    return text.replace(unit[0], unit[1] or ""), (unit[2] or unit[3]).strip()


def holds_numbers(sample: list[Any]) -> bool:
    texts = [_bare(cell)[0] for cell in sample if isinstance(cell, str)]
    others = sum(not any(it.fullmatch(text) for it in _SPELLINGS.values()) for text in texts)
    return mostly(len(sample) - others, len(sample))


def _usual_unit(sample: list[Any]) -> str | None:
    """The unit of nearly every cell, which may be the empty one. None if they disagree."""
    units = Counter(_bare(cell)[1] if isinstance(cell, str) else "" for cell in sample)
    [(unit, count)] = units.most_common(1)
    return unit if mostly(count, len(sample)) else None


def _plain(cell: str, mark: str, unit: str) -> str:
    text, own_unit = _bare(cell)
    is_number = own_unit in ("", unit) and _SPELLINGS[mark].fullmatch(text)
    return text.translate(_PLAIN[mark]) if is_number else cell
