"""Makes up categories that neither the data nor the model has."""

import math
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import count, islice
from numbers import Real
from typing import Any

import pandas as pd

from stockade.threat.expressions import Expression
from stockade.threat.inference import Encoded
from stockade.threat.space import Space


def new_categories(
    space: Space, column: int, encoding: Encoded, compared: Sequence[Expression] | None
) -> list[Any]:
    """New values for a column whose values were not declared, if it can hold any.

    They are all alike to the model, so one will do. But rules may tell them apart, by what the
    column is `compared` with, which is None if no rule reads it.
    """
    table, choices = space.table, space.limits.choices[column]
    is_flag = table.dtypes[column % len(table.dtypes)].kind == "b"
    if encoding.refuses_others or is_flag or not space.limits.undeclared.values[column]:
        return []
    held = table.labels.get(column) or [*choices, *table.numbers[:, [column]].data]
    taken = [it for it in (*held, *encoding.known) if not pd.isna(it)]
    if all(isinstance(it, str) for it in taken) and column in table.labels:
        return list(dict.fromkeys(_texts(space, set(taken), compared or ())))
    if all(isinstance(it, Real) for it in taken):
        return list(dict.fromkeys(_numbers(set(taken), space.limits.up[column], compared)))
    if all(isinstance(it, date | timedelta) for it in taken):
        return [max(taken) + timedelta(days=1)]
    return ["unseen"] if encoding.known else []


def _texts(space: Space, taken: set[str], compared: Sequence[Expression]) -> Iterator[str]:
    others = [space.table.position(it.value) for it in compared if it.operation == "column"]
    # Two columns may have to differ, as well as to agree.
    unseen = (it for n in count(1) if (it := f"unseen{n if n > 1 else ''}") not in taken)
    yield from islice(unseen, 1 + bool(others))
    # A known value in another case is a slip, which binding the rule points out.
    alike = {it.strip().casefold() for it in taken}
    named = (it.value for it in compared if it.operation == "text")
    yield from (it for it in named if it.strip().casefold() not in alike)
    labels = [it for other in others for it in space.table.labels.get(other, ())]
    yield from (it for it in labels if isinstance(it, str) and it not in taken)


def _numbers(
    taken: set[Any], may_rise: bool, compared: Sequence[Expression] | None
) -> Iterator[int]:
    """Beyond all in a direction that is allowed; under rules in both, and beside their numbers."""
    signs = [1 if may_rise else -1] if compared is None else [1, -1]
    marks = [it.value for it in compared or () if it.operation == "number"]
    for sign in signs:
        farthest = int(max([-1, *(sign * it for it in taken)]))
        yield sign * (farthest + 1 + farthest // 2**20)
        for mark in map(math.floor, filter(math.isfinite, marks)):
            yield from islice((it for it in count(mark, sign) if it not in taken), 2)
