"""The rows and columns that rules are looked for in, and what counts as more than chance."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import xlogy

from stockade._util.arrays import Bools, Floats, Ints
from stockade.threat.containers.base import Container
from stockade.threat.discovery.rule import Columns, columns_of
from stockade.threat.expressions import spelled
from stockade.threat.rounding import Rounding

MOST_COLUMNS, MOST_CATEGORIES = 300, 30
# A rule may be broken by this share of the rows, and by this part of those that chance would break.
MOST_BROKEN, _MOST_OF_CHANCE = 0.03, 0.05
_LEAST_CHANCE = 0.02
# With this, a table without rules gets one about once in e**6 = 400 times.
_MARGIN = 6
_KINSHIP, _MOST_PAIRS = 4, 80


@dataclass(frozen=True)
class Quantity:
    """A column of numbers, or the length of a column of texts."""

    column: int
    source: str
    values: Floats
    may_be_derived: bool


@dataclass(frozen=True)
class Drawn:
    """Some distinct rows of a table in random order, in the columns that vary most."""

    table: Container
    positions: list[int]
    columns: Columns
    count: int
    never_derived: Collection[int]

    @classmethod
    def of(cls, table: Container, rows: Ints, never_derived: Collection[int]) -> "Drawn":
        columns = columns_in(table, rows)
        filled = np.bincount(table.numbers[rows].indices, minlength=table.width)
        filled[list(table.texts)] = len(rows)
        repeated = {
            name for name, count in Counter(map(str, table.names or ())).items() if count > 1
        }
        dummies = {at for group in table.one_hot for at in group.members.tolist()}
        varied = [
            at
            for at in np.argsort(-filled, kind="stable")[: 4 * MOST_COLUMNS].tolist()
            if (name := str(table.name(at))) and name not in repeated and at not in dummies
            if np.fmin.reduce(columns(at)) < np.fmax.reduce(columns(at))
        ]
        values = {at: columns(at) for at in sorted(varied[:MOST_COLUMNS])}
        # Copies of a row are no further evidence.
        cells = np.column_stack([np.zeros(len(rows)), *values.values()])
        distinct = list({row.tobytes(): at for at, row in enumerate(cells)}.values())
        values = {at: its[distinct] for at, its in values.items()}
        return cls(table, list(values), values.__getitem__, len(distinct), never_derived)

    @cached_property
    def quantities(self) -> list[Quantity]:
        table, found = self.table, []
        for at in self.positions:
            name, values = spelled(table.name(at)), self.columns(at)
            if at in table.texts:
                found.append(Quantity(at, f"len({name})", values, False))
            elif at not in table.labels:
                is_date = table.dtypes[at % len(table.dtypes)].kind == "M"
                found.append(Quantity(at, name, values, not (is_date or at in self.never_derived)))
            elif len(table.labels[at]) > MOST_CATEGORIES:
                lengths = np.array([*(len(str(it)) for it in table.labels[at]), np.nan])
                values = lengths[np.nan_to_num(values, nan=-1).astype(int)]
                found.append(Quantity(at, f"len({name})", values, False))
        return found

    @cached_property
    def numbers(self) -> Floats:
        """A row for each of the `quantities`."""
        return np.array([it.values for it in self.quantities]).reshape(-1, self.count)

    @cached_property
    def roundings(self) -> dict[int, Rounding]:
        return {
            it.column: Rounding() if it.source.endswith(")") else Rounding.of(it.values)
            for it in self.quantities
        }

    def beats_chance(self, broken: Any, by_chance: Any, decided: Any) -> Bools:
        """Whether rules are `broken` by far fewer of the `decided` rows than shuffled columns are.

        The likelihood ratio must outweigh the number of pairs of columns that were tried.
        """
        with np.errstate(all="ignore"):
            evidence = by_chance - broken + xlogy(broken, np.divide(broken, by_chance))
        return np.asarray(
            (broken <= np.minimum(MOST_BROKEN * decided, _MOST_OF_CHANCE * by_chance))
            & (by_chance >= _LEAST_CHANCE * self.count)
            & (evidence >= 2 * math.log(len(self.positions)) + _MARGIN)
        )

    def most_telling(
        self, broken: Floats, by_chance: Floats, decided: Floats, columns: Sequence[int]
    ) -> list[tuple[int, int]]:
        """The best cells that beat chance, in tables with a row and a column for each of `columns`.

        An exception counts much against a rule, and a word that both names have counts for it.
        """
        first, second = np.nonzero(self.beats_chance(broken, by_chance, decided))
        worth = (by_chance / (1 + broken))[first, second]
        words = [words_in(self.table.name(at)) for at in columns]
        worth *= [
            _KINSHIP if words[i] & words[j] else 1 for i, j in zip(first, second, strict=True)
        ]
        best = np.argsort(-worth, kind="stable")[:_MOST_PAIRS]
        return list(zip(first[best].tolist(), second[best].tolist(), strict=True))


def words_in(name: object) -> set[str]:
    """The words of a name such as `total_claim` or `TotalClaim`."""
    return {it.lower() for it in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(name))}


def columns_in(table: Container, rows: Ints) -> Columns:
    texts = {at: [its[row] for row in rows] for at, its in table.texts.items()}
    return columns_of(table.numbers[rows], texts)


def together(first: Bools, second: Bools) -> Floats:
    """For each row of `first` and each of `second`, in how many places both are true."""
    return np.asarray(first.astype(np.float32) @ second.astype(np.float32).T, float)
