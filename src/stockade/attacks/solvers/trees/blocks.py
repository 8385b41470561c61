"""A forest as blocks, each of which says that some leaves go with some states of one column.

A tree's leaves are numbered from left to right. For a tree and a column that it splits on, which
together are a *link*, every leaf lies in a block for each run of states that can lead to it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stockade._util.arrays import Floats, Ints, spread
from stockade._util.compiled import compiled, subroutine
from stockade.attacks.solvers.trees.layout import Trees, inner_levels

Spans = NDArray[np.uint32]
# Any share of the room over 1 would do, but a small one keeps running sums accurate.
_OUT_OF_REACH = 2.0


class Blocks(NamedTuple):
    """What is left of a forest within a box of `states`.

    `first_state` and `first_link` are by column, `first_leaf` is by tree, and `first_block` is by
    link. A block's `spans` are its first leaf, end leaf, first state and end state, as positions in
    `leaves` and `states`. Blocks of the same leaves are neighbours, and have the same `toll`.
    """

    states: Ints
    first_state: Ints
    leaves: Floats
    first_leaf: Ints
    first_link: Ints
    first_block: Ints
    spans: Spans
    toll: Floats


def blocks_of(trees: Trees, first: Ints) -> Blocks:
    """The blocks of the whole forest."""
    start, end = _leaf_ranges(trees)
    inner, count = np.flatnonzero(trees.left >= 0), int(end.max())
    first_leaf = np.append(start[trees.roots], count)
    # A split lies in a subtree if the boundary between its two sides does.
    boundaries = np.sort(trees.column[inner] * count + start[trees.right[inner]])
    tree = np.searchsorted(first_leaf, boundaries % count, side="right") - 1
    links = np.unique(boundaries // count * len(trees.roots) + tree)
    columns, tree = np.divmod(links, len(trees.roots))

    # Send each link's states down its tree, as far as there are splits on its column.
    rows = np.array([np.arange(len(links)), trees.roots[tree], first[columns], first[columns + 1]])
    done = []
    while rows.size:
        offset, node = columns[rows[0]] * count, rows[1]
        before = np.searchsorted(boundaries, offset + start[node], side="right")
        goes_on = before < np.searchsorted(boundaries, offset + end[node])
        done.append(rows[:, ~goes_on])
        rows = _sent_down(trees, rows[:, goes_on], columns)
    link, node, low, high = np.hstack([rows, *done])
    order = np.lexsort((low, start[node], link))

    leaves = np.empty(count)
    leaves[start[trees.left < 0]] = trees.lowest[trees.left < 0]
    # No point reaches a leaf that one of its tree's links leaves out.
    lacking = np.zeros(count + 1, np.int64)
    groups = np.unique(link * len(start) + node) % len(start)
    for nodes, sign in ((trees.roots[tree], 1), (groups, -1)):
        np.add.at(lacking, start[nodes], sign)
        np.add.at(lacking, end[nodes], -sign)
    leaves[np.cumsum(lacking)[:-1] > 0] = np.inf
    return Blocks(
        np.arange(first[-1]),
        first,
        leaves,
        first_leaf,
        np.searchsorted(columns, np.arange(len(first))),
        np.searchsorted(link[order], np.arange(len(links) + 1)),
        np.column_stack([start[node], end[node], low, high])[order].astype(np.uint32),
        np.zeros(len(order)),
    )


def sweep_length(trees: Trees) -> int:
    """The leaves of every link, added up."""
    inner = np.flatnonzero(trees.left >= 0)
    tree, width = np.searchsorted(trees.roots, inner, side="right") - 1, len(trees.left)
    links = np.unique(trees.column[inner] * width + tree)
    return int((np.bincount(tree) + 1)[links % width].sum())


def _leaf_ranges(trees: Trees) -> tuple[Ints, Ints]:
    """The first leaf under each node, and the one after its last."""
    levels, size = inner_levels(trees.roots, trees.left, trees.right), np.ones_like(trees.left, int)
    for parents in reversed(levels):
        size[parents] = size[trees.left[parents]] + size[trees.right[parents]]
    start = np.zeros_like(size)
    start[trees.roots] = np.cumsum(size[trees.roots]) - size[trees.roots]
    for parents in levels:
        start[trees.left[parents]] = start[parents]
        start[trees.right[parents]] = start[parents] + size[trees.left[parents]]
    return start, start + size


def _sent_down(trees: Trees, rows: Ints, columns: Ints) -> Ints:
    """Take rows of a link, a node and a run of states one level down. Runs are cut at flips."""
    is_own = trees.column[rows[1]] == columns[rows[0]]
    flip_counts = trees.first_flip[rows[1] + 1] - trees.first_flip[rows[1]]
    row, piece = spread(np.where(is_own, flip_counts + 1, 2))
    link, node, low, high = rows[:, row]
    at = trees.first_flip[node] + piece
    after, before = is_own[row] & (piece > 0), is_own[row] & (piece < flip_counts[row])
    low[after] = np.maximum(low[after], trees.flips[at[after] - 1])
    high[before] = np.minimum(high[before], trees.flips[at[before]])
    child = np.where(trees.starts_left[node] ^ (piece % 2 > 0), trees.left[node], trees.right[node])
    return np.array([link, child, low, high])[:, low < high]


@compiled
def narrowed(blocks: Blocks, extra: Floats, room: float) -> Blocks:
    """Keep the states and leaves whose `extra` price, over the cheapest point's, fits in `room`."""
    states, first_state, leaves, first_leaf = blocks[:4]
    state_at, new_states = np.zeros(len(states) + 1, np.int64), np.empty(len(states), np.int64)
    shares = np.empty(len(states))
    for state in range(len(states)):
        new_states[state_at[state]] = states[state]
        shares[state_at[state]] = extra[state] / max(room, 1e-300)
        state_at[state + 1] = state_at[state] + (extra[state] <= room)

    steps = _leaf_price_steps(blocks, state_at, shares)
    leaf_at, new_leaves, total = np.zeros(len(leaves) + 1, np.int64), np.empty(len(leaves)), 0.0
    for leaf in range(len(leaves)):
        total += steps[leaf]
        new_leaves[leaf_at[leaf]] = leaves[leaf]
        leaf_at[leaf + 1] = leaf_at[leaf] + (total <= 1 + 1e-9 and leaves[leaf] < np.inf)
    first_link, first_block, spans, toll = _renumbered(blocks, leaf_at, state_at)
    return Blocks(
        new_states[: state_at[-1]],
        _looked_up(state_at, first_state),
        new_leaves[: leaf_at[-1]],
        _looked_up(leaf_at, first_leaf),
        first_link,
        first_block,
        spans,
        toll,
    )


@compiled
def _leaf_price_steps(blocks: Blocks, state_at: Ints, shares: Floats) -> Floats:
    """From each leaf to the next, the change in the share of the room needed to get there."""
    _, _, leaves, _, _, first_block, spans, _ = blocks
    steps, least = np.zeros(len(leaves) + 1), _OUT_OF_REACH
    for link in range(len(first_block) - 1):
        for at in range(first_block[link], first_block[link + 1]):
            for state in range(state_at[spans[at, 2]], state_at[spans[at, 3]]):
                least = min(least, shares[np.uint64(state)])
                if least == 0:
                    break
            if ends_group(spans, at, first_block[link + 1]):
                steps[spans[at, 0]] += least
                steps[spans[at, 1]] -= least
                least = _OUT_OF_REACH
    return steps


@compiled
def _renumbered(blocks: Blocks, leaf_at: Ints, state_at: Ints) -> tuple[Ints, Ints, Spans, Floats]:
    """The links and blocks that remain, given the new position of each leaf and state.

    Neighbours that now hold the same states become one block.
    """
    _, first_state, _, _, first_link, first_block, spans, toll = blocks
    new_spans, new_toll = np.empty((len(spans), 4), np.uint32), np.empty(len(spans))
    new_link, new_block = np.zeros(len(first_link), np.int64), np.zeros(len(first_block), np.int64)
    links, made = 0, 0
    for j in range(len(first_link) - 1):
        width = state_at[first_state[j + 1]] - state_at[first_state[j]]
        for link in range(first_link[j], first_link[j + 1] if width > 1 else 0):
            may_grow = False
            for at in range(first_block[link], first_block[link + 1]):
                start, end = leaf_at[spans[at, 0]], leaf_at[spans[at, 1]]
                low, high = state_at[spans[at, 2]], state_at[spans[at, 3]]
                if start == end or low == high:
                    continue
                is_first = made == new_block[links] or new_spans[made - 1, 0] != start
                is_alone = is_first and ends_group(spans, at, first_block[link + 1])
                may_grow &= is_alone
                if may_grow and new_spans[made - 1, 2] == low and new_spans[made - 1, 3] == high:
                    new_spans[made - 1, 1] = end
                    continue
                new_spans[made, 0], new_spans[made, 1] = start, end
                new_spans[made, 2], new_spans[made, 3] = low, high
                new_toll[made], may_grow, made = toll[at], is_alone, made + 1
            # A link says nothing once all its leaves go with all its states.
            if (
                made - new_block[links] > 1
                or new_spans[made - 1, 3] - new_spans[made - 1, 2] < width
            ):
                links += 1
                new_block[links] = made
            made = new_block[links]
        new_link[j + 1] = links
    return new_link, new_block[: links + 1], new_spans[:made], new_toll[:made]


@subroutine
def ends_group(spans: Spans, at: int, end: int) -> bool:
    """Whether this is the last block of its leaves in a link that stops at `end`."""
    return bool(at + 1 == end or spans[at + 1, 0] != spans[at, 0])


@compiled
def _looked_up(table: Ints, keys: Ints) -> Ints:
    """`table[keys]`, which takes far longer to compile."""
    found = np.empty(len(keys), np.int64)
    for at in range(len(keys)):
        found[at] = table[keys[at]]
    return found
