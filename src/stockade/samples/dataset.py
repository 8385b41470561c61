"""Labelled samples, with what their reader had to say of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from stockade._util.arrays import Bools, Floats, Ints
from stockade.samples.containers import take_rows
from stockade.samples.labels import AllBut
from stockade.samples.summary import SplitSummary

# How often one PDF has each name, such as /JavaScript.
Keywords = Mapping[str, int]


@dataclass(frozen=True)
class Dataset:
    """Samples of two classes.

    Attributes
    ----------
    samples
        A list of texts or of raw messages, a data frame or a sparse matrix.
    is_malicious, names
        For each sample: its class, and what a person would find it by (file, row or identifier).
    malicious_label, benign_label
        The classes as the files call them.
    all_but
        The labels that were merged into those two, if the user named the benign ones.
    text_columns
        The columns of a data frame that hold free text.
    notes
        Sentences on what was taken as label, text and identifier, and on all that was left out.
    warnings
        Sentences on what may make results misleading, such as a column that gives the label away.
    unlabelled
        How many samples were read but have no label, and so are not among `samples`.
    is_test
        For each sample, whether it came from the user's own test files. None if there were none.
    unreadable
        How many PDFs could not be read in full, and so are not among `samples`.
    keywords, dropped
        For PDFs: all the keywords of each, so that the columns can be chosen again after a split,
        and those that the user wants in no column.
    first_column
        For svmlight: the number that the files give to the matrix's first column.
    gap_places
        For a table read for the user's model: where each column's first gap is, by its row here.
    ceded
        On the training side of a table of a few common rows, which no split can share out fairly:
        the rows that were given for training and that the split took away. A threshold needs their
        weight. The user's own test files are never among them. None for any other data.
    times, groups, weights
        For each sample, if the user gave them: its rank in time, the number of its group, and its
        weight, which is above 0.
    split_columns
        The columns that gave `times` and `groups`.
    split
        On either side of a split, how it was made.
    """

    samples: Any
    is_malicious: Bools
    names: list[str]
    malicious_label: str
    benign_label: str
    text_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    unlabelled: int = 0
    is_test: Bools | None = None
    unreadable: int = 0
    keywords: list[Keywords] | None = None
    dropped: frozenset[str] = frozenset()
    first_column: int | None = None
    gap_places: Mapping[int, str] | None = None
    ceded: "Dataset | None" = None
    times: Ints | None = None
    groups: Ints | None = None
    weights: Floats | None = None
    split_columns: tuple[str, ...] = ()
    split: SplitSummary | None = None
    all_but: AllBut | None = None

    def __len__(self) -> int:
        return len(self.is_malicious)

    @property
    def has_times_or_groups(self) -> bool:
        return self.times is not None or self.groups is not None

    def take(self, rows: Ints) -> "Dataset":
        """The samples at these positions."""

        def taken(values: Any) -> Any:
            return None if values is None else take_rows(values, rows)

        return replace(
            self,
            samples=take_rows(self.samples, rows),
            is_malicious=self.is_malicious[rows],
            names=take_rows(self.names, rows),
            is_test=taken(self.is_test),
            keywords=taken(self.keywords),
            gap_places=None,
            times=taken(self.times),
            groups=taken(self.groups),
            weights=taken(self.weights),
        )
