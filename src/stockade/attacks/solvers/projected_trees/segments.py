"""What changing one column does to the components: it moves them along a segment."""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.views.projected_trees import ProjectedTrees
from stockade.threat.edits import SET
from stockade.threat.space import Space

# By this far out, a segment has passed every split that it ever will.
_FARTHEST = 1e100
_FEW_STEPS = 100


class ComponentMoves(NamedTuple):
    """Moves that add `start + t * direction` to the components, for t from 0 to `length`.

    The column then holds `value + t * stride`. Where a segment `is_stepped`, t is whole.
    """

    column: Ints
    price: Floats
    value: Floats
    stride: Floats
    start: Floats
    direction: Floats
    length: Floats
    is_stepped: Bools


def listed_columns(view: ProjectedTrees, space: Space) -> Ints | None:
    """The columns whose values are taken one by one; None if a curved one has too many."""
    limits, columns = space.limits, space.plain_columns
    is_curved = view.components[0].dependence[columns] > Dependence.AFFINE
    has_choices = np.isin(columns, list(limits.choices))
    is_short = (limits.high - limits.low <= limits.step * _FEW_STEPS)[columns]
    return (
        None if (is_curved & ~has_choices & ~is_short).any() else columns[is_curved | has_choices]
    )


def segments_of(view: ProjectedTrees, space: Space, listed: Ints, row: int) -> ComponentMoves:
    """All that changes of one column can do to a sample. A single value is a segment too."""
    limits, table = space.limits, space.table
    own = table.numbers[[row]].toarray()[0]
    sliding = np.repeat(np.setdiff1d(space.plain_columns, listed), 2)
    sign = np.tile([1.0, -1.0], len(sliding) // 2)
    least, most = limits.span(sliding, own[sliding], sign)
    is_open = least <= most
    sliding, sign, least, most = sliding[is_open], sign[is_open], least[is_open], most[is_open]

    points, targets = _points(space, listed, own)
    prices = space.prices(points, own[points], targets, np.full(len(points), SET))
    is_move = np.isfinite(prices) & (prices > 0)
    column = np.append(sliding, points[is_move])
    value = np.append(limits.moved(sliding, own[sliding], sign * least), targets[is_move])
    stride, length = np.zeros((2, len(column)))
    stride[: len(sliding)], length[: len(sliding)] = sign * limits.unit(sliding), most - least
    direction = view.slopes(column) * stride[:, None]
    speed = np.abs(direction).max(axis=1, initial=1 / _FARTHEST)
    return ComponentMoves(
        column,
        limits.cost[column],
        value,
        stride,
        view.effects(column, value) - view.effects(column, own[column]),
        direction,
        np.minimum(length, _FARTHEST / speed),
        limits.step[column] > 0,
    )


def _points(space: Space, listed: Ints, own: Floats) -> tuple[Ints, Floats]:
    """Columns, and single values for them: blanks, choices and the steps of the other `listed`."""
    limits = space.limits
    blankable = space.plain_columns[limits.blankable[space.plain_columns]]
    stepped = np.setdiff1d(listed, list(limits.choices))
    cell, steps = limits.grid(stepped, own[stepped])
    parts = [(blankable, np.full(len(blankable), np.nan)), (stepped[cell], steps)]
    parts += [(np.full(len(it), column), it) for column, it in limits.choices.items()]
    columns, values = (np.concatenate(it) for it in zip(*parts, strict=True))
    return columns, values
