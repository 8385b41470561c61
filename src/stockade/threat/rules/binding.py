"""Ties an expression to a table: names become positions, and categories their numbers.

A bound expression has one more operation. A "lookup" gives, for the code of a category, the entry
of its `value` at that place. The last entry is for a gap.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade.threat.containers.base import Container
from stockade.threat.declaration import suggestion
from stockade.threat.expressions import Expression, number, parse, pointing

_CATEGORIES = "compare a category with == or != to a 'text', or to another category"


def positions_in(source: str, table: Container) -> set[int]:
    """The columns that an expression reads."""
    return {_Binder(source, table).position(it) for it in parse(source).columns()}


def bound_number(source: str, table: Container) -> Expression:
    return _Binder(source, table).number(parse(source))


def bound_condition(source: str, table: Container) -> Expression:
    return _Binder(source, table).condition(parse(source))


@dataclass(frozen=True)
class _Binder:
    source: str
    table: Container

    def position(self, leaf: Expression) -> int:
        """Where the leaf's value is read: for a dummy column, in the code of its group."""
        dummy = self._dummy(leaf)
        return self._raw_position(leaf) if dummy is None else dummy[0]

    def _dummy(self, leaf: Expression) -> tuple[int, Floats] | None:
        return self.table.dummy(self._raw_position(leaf))

    def _raw_position(self, leaf: Expression) -> int:
        try:
            return self.table.position(leaf.value)
        except InputError:
            names = self.table.names
            cure = (
                suggestion(leaf.value, names) if names else "; its columns are `0`, `1` and so on"
            )
            raise self._error(leaf, f"the data has no column {leaf.value!r}{cure}") from None

    def condition(self, node: Expression) -> Expression:
        """A number counts as true unless it is 0."""
        bound = self.number(node)
        return bound if bound.is_condition else Expression("!=", (bound, number(0)))

    def number(self, node: Expression) -> Expression:
        if node.operation == "text":
            raise self._error(node, f"a text is no number; {_CATEGORIES}")
        if node.operation == "length":
            return self._length(node)
        if node.operation == "column":
            return self._column(node)
        if node.operation in ("==", "!=") and (compared := self._of_categories(node)):
            return compared
        read = self.condition if node.operation in ("and", "or", "not") else self.number
        return node.with_parts(*map(read, node.parts))

    def _column(self, leaf: Expression) -> Expression:
        if (at := self.position(leaf)) in self.table.texts:
            raise self._error(leaf, "this column holds text, of which a rule can only take len()")
        if dummy := self._dummy(leaf):
            return self._lookup(leaf, dummy[1].__getitem__)
        if at not in self.table.labels:
            return replace(leaf, value=at)
        if not any(isinstance(it, Real | np.bool_) for it in self.table.labels[at]):
            raise self._error(leaf, f"this column holds no numbers; {_CATEGORIES}")
        return self._lookup(leaf, lambda it: it if isinstance(it, Real | np.bool_) else np.nan)

    def _length(self, leaf: Expression) -> Expression:
        if (at := self.position(leaf)) in self.table.texts:
            return replace(leaf, value=at)
        if at not in self.table.labels or self._dummy(leaf):
            raise self._error(leaf, "len takes a column of texts, and this one holds numbers")
        return self._lookup(leaf, lambda it: len(str(it)))

    def _of_categories(self, node: Expression) -> Expression | None:
        """The comparison of a category with a text or another category; None for any other."""
        category, other = sorted(node.parts, key=lambda it: self._labels(it) is None)
        if (labels := self._labels(category)) is None:
            return None
        codes = {label: code for code, label in enumerate(labels)}
        if self._labels(other) is not None:
            same = self._lookup(other, lambda it: codes.get(it, -1))
        elif other.operation == "text":
            # The labels hold every value that the attacker can take.
            same = number({str(it): code for it, code in codes.items()}.get(other.value, -1))
            if same.value < 0 and (cure := self._in_other_case(other.value, labels)):
                raise self._error(other, f"the data writes this value as {cure!r}")
        else:
            return None
        return node.with_parts(replace(category, value=self.position(category)), same)

    def _in_other_case(self, text: str, labels: list[Any]) -> str | None:
        alike = (str(it) for it in labels if str(it).strip().casefold() == text.strip().casefold())
        return next(alike, None)

    def _labels(self, node: Expression) -> list[Any] | None:
        is_plain_column = node.operation == "column" and not self._dummy(node)
        return self.table.labels.get(self.position(node)) if is_plain_column else None

    def _lookup(self, leaf: Expression, of_label: Callable[[Any], Any]) -> Expression:
        at = self.position(leaf)
        entries = np.array([*map(of_label, self.table.labels[at]), np.nan], float)
        return Expression("lookup", (replace(leaf, operation="column", value=at),), entries)

    def _error(self, node: Expression, problem: str) -> InputError:
        return pointing(self.source, node.span, problem)
