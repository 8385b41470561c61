"""Cuts the columns into the states that a forest can tell apart."""

from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade.attacks.problem import Problem
from stockade.attacks.solvers.trees.layout import ForestLayout, States, Trees, lowest_leaves
from stockade.attacks.solvers.trees.piecewise import PiecewiseSplits
from stockade.attacks.solvers.trees.splits import Splits
from stockade.detectors.forest import Forest, Tree
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.feature_prober import FeatureProber
from stockade.threat.limits import ColumnLimits
from stockade.threat.space import Space

_MOST_GRID_POINTS = 5000


def layout_of(
    problem: Problem, forest: Forest, feature_map: FeatureMap, values: Any
) -> ForestLayout | None:
    """The layout for the samples in the sparse `values`; None if a column has too many states."""
    space, (nodes, roots) = problem.space, forest.nodes
    if nodes.feature[nodes.left >= 0].max(initial=0) >= len(feature_map):
        return None
    if forest.conversion.absent_is_missing and not space.table.numbers.data.all():
        return None  # A stored 0 and an absent value differ to the model, but not in our states.
    probe = FeatureProber(problem.detector.parts.steps, space)
    splits = Splits(nodes, forest.conversion, feature_map, probe)
    columns, slot = np.unique(splits.column, return_inverse=True)
    limits, values = space.limits_of(columns), values[:, columns].tocsc()
    largest = space.table.largest[np.where(limits.is_word, 0, columns)]
    low, high, whole = _extents(limits, values, problem.budget, largest)

    piecewise = PiecewiseSplits.among(splits, feature_map, probe)
    is_monotone = feature_map.dependence[splits.feature] < Dependence.OTHER
    is_unordered = splits.is_categorical | ~is_monotone
    is_unordered[piecewise.which] = False
    listed = np.isin(columns, [*splits.column[is_unordered], *space.limits.choices])
    points = {
        at: _points(space, columns[at], values[:, [at]]) for at in np.flatnonzero(listed).tolist()
    }
    if any(found is None for found in points.values()):
        return None

    # A value that is read as missing needs a state of its own, so cut on both sides of it.
    ordered = np.flatnonzero(~listed[slot] & is_monotone)
    edges = [edge for it in splits.blanks for edge in (np.nextafter(it, -np.inf), it)]
    once = ordered[np.unique(splits.feature[ordered], return_index=True)[1]]
    asked = np.concatenate([ordered, np.tile(once, len(edges))])
    thresholds = np.concatenate([splits.threshold[ordered], np.repeat(edges, len(once))])
    at = slot[asked]
    cuts = splits.first_above(splits.feature[asked], thresholds, low[at], high[at], whole[at])
    # So do the edge of a logarithm's domain and all that lies below it.
    floors = feature_map.floor[splits.feature]
    edged = np.union1d(once, piecewise.which[~listed[slot[piecewise.which]]])
    edged = edged[floors[edged] >= low[slot[edged]]]
    at = np.concatenate([at, slot[edged], slot[edged]])
    edge_columns = (columns * ~limits.is_word)[slot[edged]]
    cuts = np.append(cuts, _around(space, edge_columns, floors[edged], whole[slot[edged]]))
    turning, turns = piecewise.cuts(low[slot], high[slot])
    is_cut = ~listed[slot[turning]]
    turning, turns = slot[turning[is_cut]], turns[is_cut]
    at = np.append(at, turning)
    cuts = np.append(cuts, np.where(whole[turning], np.ceil(turns), turns))

    states, state_of_cut = _states(space, columns, at, cuts, points, whole)
    counts = np.diff(states.first)
    edge = np.full(len(columns), np.nan)
    edge[slot[edged]] = floors[edged]
    edge = np.repeat(edge, counts)
    has_edge = (states.least <= edge) & (edge <= states.most)
    mildest = np.where(has_edge, edge, np.clip(0, states.least, states.most))
    in_range = np.clip(mildest, np.repeat(low, counts), np.repeat(high, counts))
    examples = np.where(np.repeat(listed, counts), mildest, in_range)
    is_refused = space.limits.is_refused(np.repeat(columns, counts), examples)
    states.open[is_refused] = False
    plain = np.zeros(len(splits), np.int64)
    plain[ordered] = state_of_cut[: len(ordered)]
    is_alone = np.bincount(slot[np.append(once, piecewise.which)], minlength=len(columns)) == 1
    rising = ~listed[slot] & is_monotone & (not splits.blanks)
    rising &= is_alone[slot] | (floors < low[slot])
    starts_left, flips = _flips(splits, slot, states, examples, plain, rising, floors, is_refused)
    trees = _trees(nodes, roots, splits.of_node, slot, starts_left, flips)
    return ForestLayout(columns, trees, states, limits, forest.bias, forest.size)


def _extents(
    limits: ColumnLimits, values: Any, budget: float, largest: Floats
) -> tuple[Floats, Floats, Bools]:
    """The range of values that each column can come to hold, and whether they are all whole."""
    column, _ = spread(np.diff(values.indptr))
    low = np.where(np.diff(values.indptr) < values.shape[0], 0.0, np.nan)
    high = low.copy()
    np.fmin.at(low, column, values.data)
    np.fmax.at(high, column, values.data)
    movable = limits.up | limits.down
    reach = np.where(limits.is_word, high + np.floor(budget / limits.rate) + 2, limits.high)
    low = np.fmin(low, np.where(movable, limits.low, np.nan))
    high = np.fmax(high, np.where(movable, reach, np.nan))
    low, high = (np.clip(np.nan_to_num(end), -largest, largest) for end in (low, high))
    fractions = np.bincount(column[values.data % 1 > 0], minlength=len(low)) > 0
    anchor = np.where(
        np.isfinite(limits.low), limits.low, np.where(np.isfinite(limits.high), limits.high, 0)
    )
    return low, high, (limits.step > 0) & (limits.step % 1 == 0) & (anchor % 1 == 0) & ~fractions


def _around(space: Space, columns: Ints, values: Floats, whole: Bools) -> Floats:
    """The cuts that give these values a state of their own: all the lower, then all the upper."""
    below, above = (space.table.beside(columns, values, sign) for sign in (-1, 1))
    # A scaler would round the very nearest numbers to 0 back to it.
    gap = space.table.largest[columns] ** -0.85
    below, above = np.minimum(below, values - gap), np.maximum(above, values + gap)
    cuts = np.append(np.nextafter(below, np.inf), above)
    return np.where(np.tile(whole, 2), np.ceil(cuts), cuts)


def _points(space: Space, column: int, cells: Any) -> Floats | None:
    """Every value that a column without a useful order can come to hold."""
    limits, held = space.limits, np.unique(cells.toarray())
    if column >= space.table.width:
        return None
    reached = [limits.choices.get(column, held[:0])]
    if column not in limits.choices and limits.movable[column]:
        if not limits.high[column] - limits.low[column] <= limits.step[column] * _MOST_GRID_POINTS:
            return None
        reached = [limits.grid(np.full(len(held), column), held)[1]]
    points = np.unique(np.concatenate([held, *reached]))
    return np.asarray(points[~np.isnan(points)])


def _states(
    space: Space, columns: Ints, cut_slots: Ints, cuts: Floats, points: dict[int, Any], whole: Bools
) -> tuple[States, Ints]:
    """The states, and the one that begins at each cut."""
    plain = np.flatnonzero(~space.is_word(columns))
    gaps = plain[space.has_gaps[columns[plain]]]
    ordered = np.setdiff1d(np.arange(len(columns)), list(points))
    parts = [(cut_slots, cuts), (ordered, np.full(len(ordered), -np.inf))]
    parts += [(np.full(len(values), at), values) for at, values in points.items()]
    # A missing state sorts last as infinity, which is also where a cut beyond the range falls.
    parts.append((gaps, np.full(len(gaps), np.inf)))
    slots, starts = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    distinct, codes = np.unique(starts, return_inverse=True)
    keys = slots * len(distinct) + codes
    kept = np.unique(keys[(starts < np.inf) | np.isin(slots, gaps)])
    slot, least = kept // len(distinct), distinct[kept % len(distinct)]

    following = np.where(np.diff(slot, append=-1) == 0, np.roll(least, -1), np.inf)
    most = np.nextafter(following, -np.inf)
    most = np.where(whole[slot], np.floor(most), most)
    most = np.where(np.isin(slot, list(points)), least, np.where(following == np.inf, np.inf, most))
    missing = least == np.inf
    is_open = np.ones(len(slot), bool)
    is_open[missing] = space.limits.blankable[columns[slot[missing]]]
    for at in points:
        if columns[at] in space.limits.choices:
            mine = (slot == at) & ~missing
            is_open[mine] = np.isin(least[mine], space.limits.choices[columns[at]])
    least[missing] = most[missing] = np.nan
    first = np.searchsorted(slot, np.arange(len(columns) + 1))
    return States(first, least, most, is_open), np.searchsorted(kept, keys[: len(cuts)])


def _flips(
    splits: Splits,
    slot: Ints,
    states: States,
    examples: Floats,
    cut: Ints,
    rising: Bools,
    floors: Floats,
    is_refused: Bools,
) -> tuple[Bools, tuple[Ints, Ints]]:
    """Whether each split sends its first state left, and the states at which each flips.

    A `rising` split changes only at its `cut`, at the missing state and around its floor. Any other
    is put to an example of every state that the model takes.
    """
    first, end = states.first[slot], states.first[slot + 1]
    tried = np.flatnonzero(~rising)
    owner, further = spread((end - first)[tried])
    simple = np.flatnonzero(rising)
    around_floor = [first + 1, first + 2] if np.isfinite(floors).any() else []
    corners = np.column_stack([first, *around_floor, cut, end - 1])
    corners = np.sort(np.minimum(corners, end[:, None] - 1)[simple])
    split = np.concatenate([tried[owner], np.repeat(simple, corners.shape[1])])
    state = np.concatenate([first[tried][owner] + further, corners.ravel()])
    order = np.argsort(split, kind="stable")
    split, state = split[order], state[order]

    left = state < cut[split]
    is_unsure = ~rising[split] | ~(examples[state] > floors[split])
    asked = np.flatnonzero(is_unsure & ~is_refused[state])
    left[asked] = splits.go_left(split[asked], examples[state[asked]])
    begins = np.diff(split, prepend=-1) > 0
    changes = ~begins & (left != np.roll(left, 1))
    return left[begins], (split[changes], state[changes])


def _trees(
    nodes: Tree,
    roots: Ints,
    of_node: Ints,
    slot: Ints,
    starts_left: Bools,
    flips: tuple[Ints, Ints],
) -> Trees:
    inner = np.flatnonzero(nodes.left >= 0)
    split, (flip_split, flip_state) = of_node[inner], flips
    counts, column = np.zeros((2, len(of_node)), np.int64)
    left_first = np.zeros(len(of_node), bool)
    counts[inner] = np.bincount(flip_split, minlength=len(slot))[split]
    column[inner], left_first[inner] = slot[split], starts_left[split]
    node, further = spread(counts)

    lowest = lowest_leaves(nodes, roots)
    states = flip_state[np.searchsorted(flip_split, of_node[node]) + further]
    first_flip = np.append(0, np.cumsum(counts))
    return Trees(roots, nodes.left, nodes.right, column, left_first, first_flip, states, lowest)
