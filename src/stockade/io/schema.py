"""The input that a model expects, by which files are read for it."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from stockade.samples.keywords import is_keyword
from stockade.samples.labels import spelling

# A column's name, or its position where the columns have no names.
Column = str | int


@dataclass(frozen=True)
class Schema:
    """One text, or some columns. A column that no attribute mentions is typed by its cells.

    Attributes
    ----------
    columns
        In order. Empty for one text, and where the model does not say.
    texts, numbers
        The columns that hold free text, and those that hold numbers.
    categories
        The columns that hold strings as categories, with the strings that are known.
    optional
        The columns that no score depends on, and that a file may therefore lack.
    labels
        The classes, by which a label column can be told from the others.
    joins_words
        Whether an underscore in a name may stand for a space.
    takes_infinity
        Whether an infinite number goes to the model as it is, and not as a gap.
    first_header
        Where the model has no names, the first file that has a header fills this in. Later files
        are matched to it.
    """

    is_text: bool = False
    columns: tuple[Column, ...] = ()
    texts: frozenset[Column] = frozenset()
    numbers: frozenset[Column] = frozenset()
    categories: Mapping[Column, frozenset[str]] = field(default_factory=dict)
    optional: frozenset[Column] = frozenset()
    labels: tuple[object, ...] = ()
    joins_words: bool = False
    takes_infinity: bool = False
    first_header: list[str] = field(default_factory=list, compare=False)

    @property
    def names(self) -> list[str]:
        return [column for column in self.columns if isinstance(column, str)]

    @property
    def has_header(self) -> bool:
        """Columns from a file without a header are named by numbers."""
        return not all(name.isdecimal() for name in self.names)

    @property
    def counts_keywords(self) -> bool:
        return bool(self.names) and all(map(is_keyword, self.names))

    def is_label(self, cell: object) -> bool:
        return spelling(cell) in map(spelling, self.labels)

    def found_in(self, header: Iterable[str]) -> dict[Column, str]:
        """For each of our names that a header has, how the header spells it."""
        exact = {name: name for name in header}
        loose = {self._loosely(name): name for name in exact}
        found = ((it, exact.get(it) or loose.get(self._loosely(it))) for it in self.names)
        return {ours: theirs for ours, theirs in found if theirs}

    def _loosely(self, name: str) -> str:
        return folded(name.replace("_", " ") if self.joins_words else name)


def folded(name: str) -> str:
    """A column's name without regard to letter case and spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
