"""The leaves that a text can reach with a few more edits, while its length is in an interval.

A *move* is a word and a number: how often it is added, or `HIDE` for its disguise.
"""

from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled, subroutine
from stockade.attacks.solvers.text_trees.layout import Weighting, WordCounts, WordTrees

HIDE = 0


class Allowance(NamedTuple):
    """What is left to spend, and the prices of adding and of hiding a word."""

    room: float
    add: float
    hide: float


class Leaves(NamedTuple):
    """Each tree's best leaf that needs no move, summed as `free`, and the leaves that beat those.

    Leaf i is in `tree[i]`, is lower by `gain[i]`, and needs the moves from `first[i]` up to
    `first[i + 1]`. `present` is the margin at the length that was given as the likeliest.
    """

    present: float
    free: float
    tree: Ints
    gain: Floats
    first: Ints
    word: Ints
    times: Ints
    work: int


@subroutine
def price_of(times: int, allowance: Allowance) -> float:
    return allowance.hide if times == HIDE else allowance.add * times


@compiled
def reachable_leaves(
    trees: WordTrees,
    weighting: Weighting,
    draft: WordCounts,
    lengths: tuple[float, float, float],
    allowance: Allowance,
) -> Leaves:
    """Walk down every tree. `lengths` are the least, the likeliest and the most."""
    roots, left, right, word_of, threshold, absent_left, lowest = trees
    idf, frequency, _, rounding = weighting
    _, counts, spare, may_hide = draft
    low, likely, high = lengths[0] * (1 - rounding), lengths[1], lengths[2] * (1 + rounding)
    room, add, hide = allowance
    most_added = int(room / add)
    # The moves on a path are a linked list, of a word, a number and the link before.
    links, stack, found = [(0, 0, 0)], [(0, 0, 0.0)], [(0, 0)]
    tree_of, gains, first, words, numbers = [0][:0], [0.0][:0], [0], [0][:0], [0][:0]
    present, free, work = 0.0, 0.0, 0
    for tree, root in enumerate(roots):
        links.clear()
        found.clear()
        stack.clear()
        stack.append((root, -1, 0.0))
        best = np.inf
        while stack:
            node, link, spent = stack.pop()
            while left[node] >= 0 and lowest[node] < best:
                work += 1
                word, cut = word_of[node], threshold[node]
                count = counts[word]
                weight = idf[word] * frequency[count]
                goes_left = weight <= cut * likely if count else absent_left[node]
                hiding_turns = count > 0 and (absent_left[node] != goes_left or not goes_left)
                node, other = (left[node], right[node]) if goes_left else (right[node], left[node])
                if lowest[other] >= best:
                    continue
                if count and (weight > cut * low if goes_left else weight <= cut * high):
                    stack.append((other, link, spent))
                    continue
                if hiding_turns and may_hide[word]:
                    price = spent + (0.0 if _earlier(links, link, word, HIDE) == HIDE else hide)
                    if price <= room:
                        links.append((word, HIDE, link))
                        stack.append((other, len(links) - 1 if price > spent else link, price))
                times, most = 1, min(spare[word], most_added)
                if goes_left:
                    while times <= most and idf[word] * frequency[count + times] <= cut * low:
                        times += 1
                elif count or idf[word] * frequency[1] > cut * high:
                    continue
                if times <= most:
                    more = times - max(_earlier(links, link, word, times), 0)
                    if more <= 0:
                        stack.append((other, link, spent))
                    elif spent + more * add <= room:
                        links.append((word, times, link))
                        stack.append((other, len(links) - 1, spent + more * add))
            if lowest[node] < best:
                if link >= 0:
                    found.append((node, link))
                else:
                    present += lowest[node] if best == np.inf else 0.0
                    best = lowest[node]
        free += best

        for node, link in found:
            if lowest[node] < best:
                while link >= 0:
                    word, times, link = links[link]
                    # A word's latest addition is its largest, and the only one that counts.
                    is_new = True
                    for at in range(first[-1], len(words)):
                        is_new &= words[at] != word or (numbers[at] == HIDE) != (times == HIDE)
                    if is_new:
                        words.append(word)
                        numbers.append(times)
                tree_of.append(tree)
                gains.append(best - lowest[node])
                first.append(len(words))
    arrays = np.array(tree_of), np.array(gains), np.array(first), np.array(words), np.array(numbers)
    return Leaves(present, free, *arrays, work + len(words))


@compiled
def _earlier(links: list[tuple[int, int, int]], link: int, word: int, times: int) -> int:
    """The number of the path's latest move of this word and of this kind; -1 if it has none."""
    while link >= 0:
        its_word, its_times, link = links[link]
        if its_word == word and (its_times == HIDE) == (times == HIDE):
            return its_times
    return -1
