"""A rule that a table may obey, and the test of it on some rows."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import tomli_w

from stockade._util.arrays import Floats
from stockade.threat.containers.base import Container
from stockade.threat.expressions import Expression, parse, spelled
from stockade.threat.rounding import Rounding
from stockade.threat.rules.binding import bound_condition, bound_number
from stockade.threat.rules.evaluation import evaluate

# For a column's position, its values in some rows. A text's value is its length.
Columns = Callable[[int], Floats]


def columns_of(numbers: Any, texts: Mapping[int, Sequence[str]]) -> Columns:
    """Read rows that are laid out as a container's are."""
    numbers = numbers.tocsc()

    @cache
    def column(at: int) -> Floats:
        if at in texts:
            return np.fromiter(map(len, texts[at]), float)
        values, stored = np.zeros(numbers.shape[0]), slice(*numbers.indptr[at : at + 2])
        values[numbers.indices[stored]] = numbers.data[stored]
        return values

    return column


@dataclass(frozen=True)
class ProposedRule:
    """A condition, or with a `target` the formula for that column, as a threat file spells it."""

    source: str
    target: int | None = None


@dataclass(frozen=True)
class DataRule:
    """A proposed rule tied to a table. It holds in a `share` of the `rows` without a gap in it.

    `relation` says the same as a formula does, for a threat file that cannot derive the target.
    """

    table: Container = field(repr=False)
    source: str
    target: int | None
    roundings: Mapping[int, Rounding] = field(repr=False)
    relation: str = ""
    share: float = 0.0
    rows: int = 0

    @cached_property
    def expression(self) -> Expression:
        bound = bound_condition if self.target is None else bound_number
        return bound(self.source, self.table)

    @cached_property
    def inputs(self) -> list[int]:
        return list(dict.fromkeys(leaf.value for leaf in self.expression.columns()))

    @property
    def columns(self) -> list[int]:
        return self.inputs if self.target is None else [self.target, *self.inputs]

    @property
    def names_category(self) -> bool:
        """Whether it quotes a value from the data."""
        return self.target is None and not self.table.labels.keys().isdisjoint(
            self.table.position(it.value)
            for it in parse(self.source).columns()
            if it.operation == "column"
        )

    @property
    def statement(self) -> str:
        """As a condition, which for a formula ignores rounding."""
        if self.target is None:
            return self.source
        return f"{spelled(self.table.name(self.target))} == {self.source}"

    @property
    def line(self) -> str:
        """One line of TOML: an entry of `relations`, or one of `[derived]`."""
        if self.target is None:
            return tomli_w.dumps({"_": self.source}).removeprefix("_ = ").rstrip("\n") + ","
        return tomli_w.dumps({str(self.table.name(self.target)): self.source}).rstrip("\n")

    @property
    def support(self) -> str:
        """`99.9% of 1,200 rows`. It is 100% only without any exception."""
        percent = re.sub(r"\.0$", "", f"{np.floor(self.share * 1000 + 1e-9) / 10:.1f}")
        return f"{percent}% of {self.rows:,} rows"

    def as_relation(self) -> "DataRule":
        return self if self.target is None else replace(self, source=self.relation, target=None)

    def value(self, columns: Columns) -> Floats:
        is_single = self.table.has_single_precision
        return evaluate(self.expression, lambda leaf: columns(leaf.value), is_single)

    def holds(self, columns: Columns) -> Floats:
        """For each row 1 or 0, or NaN if a gap leaves it open. Formulas allow for rounding."""
        if self.target is None:
            return self.value(columns)
        given, value = columns(self.target), self.value(columns)
        with np.errstate(all="ignore"):
            slack = self.roundings[self.target].error(given) + 1e-12 * abs(given)
            for column in self.inputs:
                if not (rounding := self.roundings.get(column, Rounding())).is_exact:
                    nudged = {column: columns(column) + rounding.error(columns(column))}
                    slack += abs(self.value(with_values(columns, nudged)) - value)
            return np.where(np.isnan(given - value), np.nan, abs(given - value) <= slack)


def with_values(columns: Columns, values: Mapping[int, Floats]) -> Columns:
    """The same rows, with other values in some columns."""
    return lambda at: values[at] if at in values else columns(at)
