"""What a table's columns are for: the label, free text, identifiers and the name of a split."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from stockade._util.errors import InputError
from stockade._util.formatting import quoted_list, word_set
from stockade.io.options import ReadOptions
from stockade.io.tables.dates import holds_dates
from stockade.io.tables.raw_table import (
    MISSING,
    UNNAMED,
    RawTable,
    filled_sample,
    holds_text,
    spread_sample,
)
from stockade.samples.labels import AllBut, meaning, spelling

_LABEL_NAMES = word_set("label labels class classlabel target groundtruth")
_CLASS_NAMES = word_set(
    "spam junk fraud fraudulent scam phishing phish malicious malware attack abuse"
)
# Features go by these names too, so they count only on a column with two values.
_POSSIBLE_LABEL_NAMES = word_set("y result verdict outcome category type status")
_TEXT_NAMES = word_set("text message body subject content sms comment review description")
_IDENTIFIER_NAMES = word_set(
    "id uuid guid hash md5 sha sha1 sha256 file filename filepath path index idx row rowid "
    "rownumber no nr indexlevel0"
)
_SPLITS = word_set("train training test testing val valid validation dev eval holdout")
_HASH = re.compile(r"[0-9a-f]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_FEWEST_TO_JUDGE = 10
_MOST_CATEGORIES = 50
_FIRST_UNSPACED_SCRIPT = "\u2e80"
# Thai, Lao, Burmese and Khmer.
_UNSPACED_ALPHABET = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
_MOST_LABEL_SPELLINGS = 50


def distinct_labels(column: Any, named: Sequence[str] = ()) -> dict[str, str]:
    """Each label's one spelling, with the way that the column most often writes it.

    A word for a gap is no label, unless the user has `named` it.
    """
    written: dict[str, str] = {}
    for value in column.value_counts().index:
        label = spelling(value)
        written.setdefault(label, label if label.lstrip("-").isdigit() else str(value).strip())
    # "none" beside one other label is a class, as in none/fraud. Beside two, it is a gap.
    gaps = {*MISSING} - {*map(spelling, named)}
    labels = {label: text for label, text in written.items() if label not in gaps}
    if len(labels) == 1 and "none" in written:
        labels["none"] = written["none"]
    return labels


def named_label(cells: Any, candidates: Sequence[str], where: str) -> str | None:
    """The column whose name or values say that it is the label, if any does."""
    named = [name for name in candidates if is_label_name(name)]
    if len(named) > 1:
        called_label = [name for name in named if _name_words(name) == ["label"]]
        named = called_label or _two_valued(cells, named) or named
    # A column called `phishing` may be one detector's flag, beside a label that says fraud.
    if not any(_core(name) in _LABEL_NAMES or _core(name).endswith("label") for name in named):
        named += [it for it in candidates if it not in named and _holds_class_words(cells[it])]
    if len(named) > 1:
        raise InputError(
            f"{where}: the label could be any of {quoted_list(named)}; name it with --label"
        )
    return named[0] if named else None


def likely_label(
    cells: Any, candidates: Sequence[str], table: RawTable, options: ReadOptions, where: str
) -> str:
    """The label column by weaker signs: a usual name, a usual place, or a value that was named."""
    two_valued = _two_valued(cells, candidates)
    ends = list(dict.fromkeys([candidates[-1], candidates[0]]))
    is_by_place = not table.has_header or len(candidates) == 2
    named = options.malicious.benign if isinstance(options.malicious, AllBut) else ()
    wanted = spelling(named[0] if named else options.malicious) if options.malicious else None
    few_valued = [it for it in candidates if named and _is_few(cells[it])]
    # Once a benign label is named, any column with that among a few values may be the label.
    likely = [it for it in few_valued if wanted in distinct_labels(cells[it], named)] or two_valued
    for found in (
        [name for name in likely if "".join(_name_words(name)) in _POSSIBLE_LABEL_NAMES],
        ends[:1] if table.label_is_last else [],
        [name for name in ends if name in likely and is_by_place],
        [name for name in likely if wanted in distinct_labels(cells[name], named)],
        ends[:1] if not table.has_header and not two_valued and _is_few(cells[ends[0]]) else [],
    ):
        if len(found) == 1:
            return found[0]
    hint = (
        f"columns with two values: {quoted_list(two_valued)}"
        if two_valued
        else f"no column has exactly two values; the columns: {quoted_list(cells.columns)}"
    )
    many = "" if named or two_valued else "; for more than two classes, give --benign"
    raise InputError(
        f"{where}: cannot tell which column is the label; name it with --label ({hint}){many}"
    )


def names_the_benign_class(name: str) -> bool:
    """Whether a yes in a column of this name means benign, as in `is_legit` or `not_spam`."""
    core = _core(name)
    return len(core) > 1 and meaning(core) is False


def is_free_text(name: str, column: Any) -> bool:
    """Whether a column holds sentences, and not a few recurring categories."""
    sample = [str(cell) for cell in filled_sample(column)] if holds_text(column) else []
    if not sample or holds_dates(sample):
        return False
    words = np.mean([_word_count(text[:500]) for text in sample])
    if is_text_name(name):
        return bool(words >= 1.5)
    return bool(words >= 3 and len(set(sample)) > min(len(sample) / 4, _MOST_CATEGORIES))


def is_identifier(name: str, column: Any, file_of_row: Any) -> bool:
    """Whether a typed column only tells rows apart: a hash, a file name, a key or a counter."""
    is_string = holds_text(column)
    if not is_string and not _holds_integers(column):
        return False
    # Each file may number its rows from the start.
    parts = [part.dropna() for _, part in column.groupby(file_of_row)]
    if is_identifier_name(name):
        return _distinct_share(parts) >= 0.5
    if not is_string:
        return len(column) >= _FEWEST_TO_JUDGE and all(map(_is_counter, parts))
    if all(_HASH.fullmatch(cell) for cell in spread_sample(column)):
        return True
    return column.count() >= 2 * _FEWEST_TO_JUDGE and _distinct_share([column.dropna()]) >= 0.9


def is_identifier_name(name: str) -> bool:
    """Whether a name is one that identifiers go by. pandas saves its index without a name."""
    words = _name_words(name)
    return "".join(words) in _IDENTIFIER_NAMES or words[-1:] == ["id"] or name == f"{UNNAMED}0"


def is_text_name(name: str) -> bool:
    return bool(_TEXT_NAMES.intersection(_name_words(name)[-1:]))


def is_column_name(cell: str) -> bool:
    """Whether a cell is a usual name for a text, a label or an identifier, and no sentence."""
    word = cell.strip().casefold()
    # "no" and "spam" name columns too, but are more often values.
    is_usual = is_text_name(cell) or word in _LABEL_NAMES or is_identifier_name(cell)
    return is_usual and " " not in word and meaning(word) is None


def names_a_split(column: Any) -> bool:
    """Whether a typed column holds only words such as train and test."""
    return holds_text(column) and all(spelling(it) in _SPLITS for it in column.dropna().unique())


def _name_words(name: str) -> list[str]:
    """The words of a name: `isFraud`, `is_fraud` and `IS FRAUD?` all give `is`, `fraud`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _core(name: str) -> str:
    """A name without its yes-or-no trimmings: `is_fraud_flag` gives `fraud`."""
    return "".join(_name_words(name)).removeprefix("is").removesuffix("flag")


def is_label_name(name: str) -> bool:
    core = _core(name)
    return core in _LABEL_NAMES or core.removesuffix("label") in _CLASS_NAMES


def _is_few(column: Any) -> bool:
    return all(part.nunique() <= _MOST_LABEL_SPELLINGS for part in (column.iloc[:1000], column))


def _two_valued(cells: Any, names: Sequence[str]) -> list[str]:
    return [it for it in names if _is_few(cells[it]) and len(distinct_labels(cells[it])) == 2]


def _holds_class_words(column: Any) -> bool:
    """Whether the values are words such as spam and ham. Yes and no could answer anything."""
    if not holds_text(column) or not _is_few(column):
        return False
    labels = distinct_labels(column)
    known = [label for label in labels if meaning(label) is not None]
    is_telling = any(label in _CLASS_NAMES or label == "ham" for label in known)
    return is_telling and 2 * len(known) >= len(labels)


def _word_count(text: str) -> float:
    """Scripts that leave no spaces between words get one for two ideographs or four letters."""
    words = sum(any(map(str.isalpha, word)) for word in text.split())
    wide = sum(character >= _FIRST_UNSPACED_SCRIPT for character in text)
    return max(words, wide / 2 + len(_UNSPACED_ALPHABET.findall(text)) / 4)


def _holds_integers(column: Any) -> bool:
    kind = column.dtype.kind
    parts = (column.iloc[:100], column)  # Most fractions show at once.
    return kind == "i" or (kind == "f" and not any((it.dropna() % 1).any() for it in parts))


def _distinct_share(parts: list[Any]) -> float:
    return float(sum(part.nunique() for part in parts) / max(sum(map(len, parts)), 1))


def _is_counter(numbers: Any) -> bool:
    """Distinct, and with hardly a gap. Rows without a label may have left a few."""
    return bool(numbers.max() - numbers.min() < 1.05 * len(numbers) and numbers.is_unique)
