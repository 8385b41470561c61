"""How low the margin can go within a box of states, for what is left of the budget.

Each tree takes the best leaf that is free. A better leaf has a price, and the columns that must
move to reach it are credited with its gain between them, as far as that tree has not credited them
already. That makes the gain at most a sum over columns, which a fractional knapsack bounds.

Any shares are sound. The bound is tightest if they go to the columns that the knapsack leaves out,
so each column has a *weight*, which one bound adjusts for the next.
"""

from typing import Any, NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import record, subroutine
from stockade.attacks.solvers.trees.layout import Trees

# The nodes of `Trees`, packed for fewer cache misses. A column's first state goes to `before`, and
# the first flip is the `cut`. Unsigned positions spare numba its test for negative ones.
_NODE = record(
    before=np.uint32,
    after=np.uint32,
    column=np.uint32,
    cut=np.uint32,
    first_flip=np.uint32,
    flip_count=np.uint32,
    lowest=float,
)
# A place where a path leaves the present point's, for `node`. It takes `column` to `state` or
# beyond for `price`, which is 0 if an `earlier` detour paid as much; `spent` includes those.
_DETOUR = record(
    node=np.uint32,
    column=np.uint32,
    state=np.uint32,
    earlier=np.uint32,
    next=np.uint32,
    price=float,
    spent=float,
)
# `state`, `paid`, `level` and the `claim` to a gain hold on the way to `node`. The tree gains are
# those of the tree at `root`. `profit` is the most that the gain exceeds the price, at the
# knapsack's rate. A `closed` column makes only free moves. A `pull` is the largest single gain.
_COLUMN = record(
    node=int,
    root=int,
    state=np.uint32,
    level=np.uint32,
    closed=int,
    paid=float,
    claim=float,
    weight=float,
    profit=float,
    free_pull=float,
    pull=float,
)
_LEVEL = record(tree_gain=float, price=float)

# How much of its weight a column keeps from one bound to the next, as a power.
_MEMORY = 0.6
# Each detour ranks so much higher than the next in its claim, since more leaves lie behind it.
_SENIORITY = 2.0
_FREE_FIRST = 10
# Shares are rounded up, so that a leaf that was credited in full never seems short.
_GENEROUS = 1 + 1e-12
_MOST_RATES, _TINY = 20, 1e-300


class Scratch(NamedTuple):
    """A forest's nodes, and working arrays. `gain` and `levels` are by column and by spending.

    `wanted` has the state that pulls most at each column: for free leaves, then for priced ones.
    """

    nodes: Any
    flips: Ints
    gain: Floats
    free_gain: Floats
    wanted: Ints
    levels: Any
    columns: Any
    detours: Any
    listed: Any


class Outlook(NamedTuple):
    """`rate` is the gain that the last of the room buys for each unit of price."""

    margin: float
    floor: float
    rate: float
    column: int
    wanted: int
    work: int


def scratch_for(trees: Trees, columns: int, levels: int) -> Scratch:
    by_column = np.zeros(columns, _COLUMN)
    by_column["weight"] = 1
    nodes = np.zeros(len(trees.left), _NODE)
    nodes["before"] = np.where(trees.starts_left, trees.left, trees.right)
    nodes["after"] = np.where(trees.starts_left, trees.right, trees.left)
    nodes["column"], nodes["lowest"] = trees.column, trees.lowest
    nodes["first_flip"], nodes["flip_count"] = trees.first_flip[:-1], np.diff(trees.first_flip)
    nodes["cut"] = np.append(trees.flips, 0)[trees.first_flip[:-1]]
    return Scratch(
        nodes=nodes,
        flips=trees.flips,
        gain=np.zeros((columns, levels)),
        free_gain=np.zeros(columns),
        wanted=np.zeros((columns, 2), np.int64),
        levels=np.zeros((columns, levels), _LEVEL),
        columns=by_column,
        detours=np.zeros(np.diff(trees.roots, append=len(trees.left)).max() + 1, _DETOUR),
        listed=np.empty(columns, np.uint32),
    )


@subroutine
def outlook(
    roots: Ints, point: Ints, extra: Floats, room: float, aim: float, scratch: Scratch
) -> Outlook:
    """The margin at `point`, a floor under it in the box, and the move most worth branching on.

    `extra` is the least that it costs to reach each state or one beyond it.
    """
    nodes, flips, gain, free_gain, wanted, levels, columns, detours, listed = scratch
    height = gain.shape[1]
    levels_per_price = height / (room * _GENEROUS + _TINY)
    for j in range(len(gain)):
        it = columns[j]
        it.node = it.root = -1
        it.free_pull = it.pull = free_gain[j] = 0.0
        for level in range(height):
            gain[j, level], levels[j, level].price = 0.0, np.inf

    margin, free, work = 0.0, 0.0, gain.size // 2
    for root in roots:
        # Two stacks of detours. The free ones go first, since all gains count from their best.
        at = next_free = next_priced = best_at = 0
        detours[0].node, made, present, best = root, 1, np.inf, np.inf
        while True:
            start, spent = detours[at].node, detours[at].spent

            # List the columns paid for. Only a leaf under the `bar` beats what they hold already.
            bar, claims, rank, count, link = best, 0.0, 1.0, 0, at
            while link:
                detour = detours[link]
                j, link, work = detour.column, detour.earlier, work + 1
                it = columns[j]
                if detour.price > 0 and it.node != start:
                    if it.root != root:
                        for level in range(height):
                            levels[j, level].tree_gain = 0.0
                    it.node, it.root, it.state, it.paid = start, root, detour.state, detour.price
                    it.level = it.paid * levels_per_price
                    held = levels[j, it.level]
                    if held.tree_gain > 0 and it.paid < held.price:
                        held.price = it.paid
                    it.claim, rank = it.paid * it.weight * rank + _TINY, rank + _SENIORITY
                    bar, claims = bar - held.tree_gain, claims + it.claim
                    listed[count], count = j, count + 1

            node = nodes[start]
            while node.before != node.after and node.lowest < bar:
                j, work = node.column, work + 1
                # The side that the point takes, and the cheapest state that turns the other way.
                if node.flip_count == 1:
                    is_after = node.cut <= point[j]
                    turn = np.uint32(node.cut - is_after)
                    price = extra[turn]
                else:
                    is_after, turn, price = _turn(node, flips, point[j], extra)
                other = node.before if is_after else node.after
                node = nodes[node.before ^ node.after ^ other]
                if (price > room) | (nodes[other].lowest >= bar):
                    continue
                it = columns[j]
                more = price - it.paid if it.node == start else price
                if more <= 0:
                    more = price = 0.0
                elif it.closed or spent + more > room:
                    continue
                detour = detours[made]
                detour.node, detour.column, detour.state, detour.earlier = other, j, turn, at
                detour.price, detour.spent = price, spent + more
                if detour.spent > 0:
                    detour.next, next_priced = next_priced, made
                else:
                    detour.next, next_free = next_free, made
                made += 1

            if node.lowest < bar and not count:
                best, best_at = node.lowest, at
                present = present if at else best
            elif node.lowest < bar:
                for place in range(count):
                    j = listed[place]
                    it = columns[j]
                    held = levels[j, it.level]
                    share = _GENEROUS * (bar - node.lowest) * (it.claim / claims)
                    raised, work = held.tree_gain + share, work + 1 + height // 4
                    if it.paid < held.price:
                        held.price = it.paid
                    if raised > it.pull:
                        it.pull, wanted[j, 1] = raised, it.state
                    for level in range(it.level, height):
                        if raised > levels[j, level].tree_gain:
                            gain[j, level] += raised - levels[j, level].tree_gain
                            levels[j, level].tree_gain = raised

            if next_free:
                at, next_free = next_free, detours[next_free].next
            elif next_priced:
                at, next_priced = next_priced, detours[next_priced].next
            else:
                break

        margin, free = margin + present, free + best
        while best_at:
            detour = detours[best_at]
            j, best_at = detour.column, detour.earlier
            free_gain[j] += present - best
            if present - best > columns[j].free_pull:
                columns[j].free_pull, wanted[j, 0] = present - best, detour.state

    paid, rate, steps = _knapsack(gain, levels, columns, listed, room)
    # Settle the free choices first unless they are a small part of the doubt.
    priced, chosen, most = 1 if free >= aim and paid > _FREE_FIRST * (margin - free) else 0, 0, 0.0
    for j in range(len(gain)):
        merit = gain[j, -1] if priced else free_gain[j]
        # A column that is about to be closed comes last.
        merit *= 1e-9 if priced and columns[j].profit < free - paid - aim else 1.0
        if merit > most:
            chosen, most = j, merit
    return Outlook(margin, free - paid, rate, chosen, wanted[chosen, priced], work + steps)


@subroutine
def _turn(node: Any, flips: Ints, state: int, extra: Floats) -> tuple[bool, Any, float]:
    """Whether `state` goes `after`; the nearest state that does not, and its extra price."""
    is_after, turn, price = False, 0, np.inf
    for at in range(node.first_flip, node.first_flip + node.flip_count):
        if flips[at] > state:
            if extra[flips[at]] < price:
                turn, price = flips[at], extra[flips[at]]
            break
        is_after, turn, price = not is_after, flips[at] - 1, extra[flips[at] - 1]
    return is_after, np.uint32(turn), price


@subroutine
def _knapsack(
    gain: Floats, levels: Any, columns: Any, listed: Any, room: float
) -> tuple[float, float, int]:
    """A bound on the gain that `room` buys, the rate that gives it, and the work done.

    At any rate, the room's worth and the columns' profits add up to a bound. The least lies where
    a choice that overspends and one that does not are equally good, so each new choice replaces one
    of those. Also sets the columns' profits, and their next weights.
    """
    count = 0
    for j in range(len(gain)):
        columns[j].profit = -np.inf
        if gain[j, -1] > 0:
            listed[count], count = j, count + 1
    over_gain, over_price, under_gain, under_price = 0.0, np.inf, 0.0, 0.0
    rate, bound, rounds = 0.0, 0.0, 0
    while True:
        gained, spent, rounds = 0.0, 0.0, rounds + 1
        for place in range(count):
            j, profit, price = listed[place], -np.inf, 0.0
            for level in range(gain.shape[1]):
                if gain[j, level] - rate * levels[j, level].price > profit:
                    price = levels[j, level].price
                    profit = gain[j, level] - rate * price
            columns[j].profit, columns[j].paid = profit, price
            if profit > 0:
                gained, spent = gained + profit + rate * price, spent + price
        bound = gained + rate * (room - spent)
        # Of the rates that fill the room exactly, the highest closes most columns.
        fits = spent < room * (1 - 1e-6)
        is_new = under_price < spent < over_price
        if not is_new or rounds == _MOST_RATES or (fits and rounds == 1):
            break
        if fits:
            under_gain, under_price = gained, spent
        else:
            over_gain, over_price = gained, spent
        rate = abs(over_gain - under_gain) / (over_price - under_price)

    for place in range(count if rate > 0 else 0):
        it = columns[listed[place]]
        appeal = 1 + it.profit / (rate * it.paid)
        # Written so that NaN, from prices near the smallest number, gives no weight of NaN.
        appeal = 20.0 if appeal > 20 else appeal if appeal > 0.05 else 0.05
        it.weight = it.weight**_MEMORY / (appeal * appeal)
    return bound, rate, count * (rounds * gain.shape[1] // 4 + 4)
