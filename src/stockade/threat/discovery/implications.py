"""Pairs of values that never come together, written as "this or that"."""

from collections.abc import Iterator
from numbers import Integral
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools
from stockade._util.privacy import masked
from stockade.threat.discovery.drawn import MOST_CATEGORIES, MOST_COLUMNS, Drawn, together
from stockade.threat.discovery.rule import ProposedRule
from stockade.threat.expressions import spelled

# A rarer value says little, and may point at a sample.
_LEAST_SHARE = 0.02
_LONGEST_VALUE = 40


class _Condition(NamedTuple):
    column: int
    source: str
    fails: Bools


def implications(drawn: Drawn) -> Iterator[list[ProposedRule]]:
    conditions = [it for at in drawn.positions for it in _conditions(drawn, at)][: 3 * MOST_COLUMNS]
    if not conditions:
        return
    columns = np.array([it.column for it in conditions])
    fails = np.array([it.fails for it in conditions])
    is_known = ~np.isnan([drawn.columns(at) for at in columns])
    decided, failing = together(is_known, is_known), together(fails, is_known)
    by_chance = np.triu(failing * failing.T / np.maximum(decided, 1))
    by_chance[columns[:, None] == columns] = 0
    pairs = drawn.most_telling(together(fails, fails), by_chance, decided, columns.tolist())
    # Pairs about columns that better ones have not spoken of come first.
    repeats = {
        pair: np.isin(columns[np.array(pairs[:at], int)], columns[list(pair)]).sum()
        for at, pair in enumerate(pairs)
    }
    for pair in sorted(pairs, key=repeats.__getitem__):
        # The condition that holds more often is the premise, denied.
        ordered = sorted((conditions[at] for at in pair), key=lambda it: it.fails.sum())
        yield [ProposedRule(" or ".join(it.source for it in ordered))]


def _conditions(drawn: Drawn, column: int) -> Iterator[_Condition]:
    """That the column has one of its common values, and that it has not."""
    name, values = spelled(drawn.table.name(column)), drawn.columns(column)
    codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if (labels := drawn.table.labels.get(column)) is not None:
        common = codes[counts >= _LEAST_SHARE * drawn.count][:MOST_CATEGORIES]
        written = {code: _written(labels[int(code)]) for code in common}
    elif column in drawn.table.texts:
        return
    else:
        is_coded = np.isin(codes, (-1, 0, 1, 2)).all() and len(codes) <= 3
        written = {code: str(int(code)) for code in (codes if is_coded else codes[codes == 0])}
    has_both = len(codes) == 2 == sum(it is not None for it in written.values())
    for code, value in written.items():
        if value is not None:
            yield _Condition(column, f"{name} == {value}", abs(values - code) > 0)
            if not has_both:
                yield _Condition(column, f"{name} != {value}", values == code)


def _written(label: object) -> str | None:
    """A category as an expression has it; None if it cannot, or should not, be written."""
    if isinstance(label, Integral | np.bool_):
        text = str(label)
        return text if masked(text) == text else None
    if not isinstance(label, str) or len(label) > _LONGEST_VALUE or masked(label) != label:
        return None
    return next((f"{quote}{label}{quote}" for quote in "'\"" if quote not in label), None)
