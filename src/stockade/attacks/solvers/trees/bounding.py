"""How low the margin can go within a box of states, for what is left of the budget.

Each tree takes the best leaf that is free. A better leaf has a price, and its gain is shared among
the columns that must move, in proportion to what each pays. That makes the gain at most a sum over
columns, so filling the budget with the best gains for their price bounds it.
"""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.trees.layout import Trees


class Scratch(NamedTuple):
    """Working arrays. A leaf's *detours* are the nodes where its path leaves the present point's:
    a linked list of a column, the nearest state that turns there, and that state's extra price."""

    detours: Ints
    detour_price: Floats
    stack: Ints
    stack_price: Floats
    leaves: Ints
    leaf_price: Floats
    # By column, and by level of spending in it.
    tree_gain: Floats
    gain: Floats
    level_price: Floats
    # By column: for free leaves and then for priced ones, the largest gain and the state it wants.
    pull: Floats
    wanted: Ints
    free_gain: Floats
    stamp: Ints
    touched: Ints


class Outlook(NamedTuple):
    margin: float
    floor: float
    column: int
    wanted: int
    work: int


def scratch_for(trees: Trees, columns: int, levels: int) -> Scratch:
    size = int(np.diff(trees.roots, append=len(trees.left)).max()) + 1
    return Scratch(
        detours=np.empty((size, 3), np.int64),
        detour_price=np.empty(size),
        stack=np.empty((size, 2), np.int64),
        stack_price=np.empty(size),
        leaves=np.empty((size, 2), np.int64),
        leaf_price=np.empty(size),
        tree_gain=np.zeros((columns, levels)),
        gain=np.zeros((columns, levels)),
        level_price=np.zeros((columns, levels)),
        pull=np.zeros((columns, 2)),
        wanted=np.zeros((columns, 2), np.int64),
        free_gain=np.zeros(columns),
        stamp=np.zeros((columns, 2), np.int64),
        touched=np.empty(columns, np.int64),
    )


@compiled
def outlook(
    trees: Trees, point: Ints, extra: Floats, room: float, aim: float, scratch: Scratch
) -> Outlook:
    """The margin at `point`, a floor under it in the box, and the move most worth branching on.

    `extra` is the least that it costs to reach each state or one beyond it.
    """
    gain, level_price, pull, free_gain = (
        scratch.gain,
        scratch.level_price,
        scratch.pull,
        scratch.free_gain,
    )
    gain[:], level_price[:], pull[:], free_gain[:], scratch.stamp[:] = 0, np.inf, 0, 0, -1
    margin, free, work = _credit_trees(trees, point, extra, room, scratch)
    paid = _best_for(gain, level_price, room)

    # Settle the free choices first while they are the larger part of the doubt.
    priced = int(free >= aim and paid > margin - free)
    column = int(np.argmax(gain[:, -1] if priced else free_gain))
    return Outlook(
        margin, free - paid, column, scratch.wanted[column, priced], work + gain.size // 4
    )


@compiled
def _credit_trees(
    trees: Trees, point: Ints, extra: Floats, room: float, scratch: Scratch
) -> tuple[float, float, int]:
    """The margin at the point, the sum of the best free leaves, and the work done."""
    roots, left, right, column, starts_left, first_flip, flips, lowest = trees
    detours, detour_price, stack, stack_price, leaves, leaf_price = scratch[:6]
    tree_gain, gain, level_price, pull, wanted, free_gain, stamp, touched = scratch[6:]
    levels = gain.shape[1]
    margin, free, work = 0.0, 0.0, 0
    for root in roots:
        stack[0, 0], stack[0, 1], stack_price[0] = root, -1, 0.0
        top, made, found, present, best, best_chain = 1, 0, 0, np.inf, np.inf, -1
        while top:
            top -= 1
            node, chain, spent = stack[top, 0], stack[top, 1], stack_price[top]
            while left[node] >= 0 and lowest[node] < best:
                work += 1
                j, goes_left, turn, price = column[node], starts_left[node], -1, np.inf
                for at in range(first_flip[node], first_flip[node + 1]):
                    if flips[at] <= point[j]:
                        goes_left, turn, price = not goes_left, flips[at] - 1, extra[flips[at] - 1]
                    else:
                        if extra[flips[at]] < price:
                            turn, price = flips[at], extra[flips[at]]
                        break
                node, other = (left[node], right[node]) if goes_left else (right[node], left[node])
                if price > room or lowest[other] >= best:
                    continue
                earlier = chain
                while earlier >= 0 and detours[earlier, 0] != j:
                    earlier = detours[earlier, 2]
                before = detour_price[earlier] if earlier >= 0 else 0.0
                if spent + price - before > room:
                    continue
                stack[top, 0], stack[top, 1], stack_price[top] = other, chain, spent
                if earlier < 0 or price > before:
                    detours[made, 0], detours[made, 1], detours[made, 2] = j, turn, chain
                    detour_price[made] = price
                    stack[top, 1], stack_price[top] = made, spent + price - before
                    made += 1
                top += 1
            if lowest[node] < best:
                if spent > 0:
                    leaves[found, 0], leaves[found, 1], leaf_price[found] = node, chain, spent
                    found += 1
                else:
                    best, best_chain = lowest[node], chain
                    present = best if chain < 0 else present
        margin, free = margin + present, free + best

        while best_chain >= 0:
            j = detours[best_chain, 0]
            free_gain[j] += present - best
            if present - best > pull[j, 0]:
                pull[j, 0], wanted[j, 0] = present - best, detours[best_chain, 1]
            best_chain = detours[best_chain, 2]

        count = 0
        for leaf in range(found):
            node, chain = leaves[leaf, 0], leaves[leaf, 1]
            rate = (best - lowest[node]) / leaf_price[leaf]
            while chain >= 0 and rate > 0:
                work += 1
                j, price = detours[chain, 0], detour_price[chain]
                # A column's latest detour is its dearest, and the only one that counts.
                if price > 0 and stamp[j, 0] != node:
                    if stamp[j, 1] != root:
                        touched[count], count = j, count + 1
                    stamp[j, 0], stamp[j, 1] = node, root
                    level = min(int(price / room * levels), levels - 1)
                    tree_gain[j, level] = max(tree_gain[j, level], rate * price)
                    level_price[j, level] = min(level_price[j, level], price)
                    if rate * price > pull[j, 1]:
                        pull[j, 1], wanted[j, 1] = rate * price, detours[chain, 1]
                chain = detours[chain, 2]
        for j in touched[:count]:
            most = 0.0
            for level in range(levels):
                most, tree_gain[j, level] = max(most, tree_gain[j, level]), 0.0
                gain[j, level] += most
        work += count * levels // 4
    return margin, free, work


@compiled
def _best_for(gain: Floats, level_price: Floats, room: float) -> float:
    """The most gain that `room` buys, were each column's gain concave and divisible."""
    rates, widths, count = np.empty(gain.size), np.empty(gain.size), 0
    for j in range(len(gain)):
        price, got = 0.0, 0.0
        while got < gain[j, -1]:
            rate, reached = 0.0, 0
            for level in range(gain.shape[1]):
                if gain[j, level] > got and price < level_price[j, level] < np.inf:
                    slope = (gain[j, level] - got) / (level_price[j, level] - price)
                    if slope >= rate:
                        rate, reached = slope, level
            rates[count], widths[count], count = rate, level_price[j, reached] - price, count + 1
            price, got = level_price[j, reached], gain[j, reached]
    total = 0.0
    while room > 0 and count:
        top = np.argmax(rates[:count])
        total, room, count = (
            total + rates[top] * min(widths[top], room),
            room - widths[top],
            count - 1,
        )
        rates[top], widths[top] = rates[count], widths[count]
    return total
