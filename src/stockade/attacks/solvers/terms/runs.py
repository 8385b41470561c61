"""The best runs of words to put into the gaps of a message. Compiled, so import it late.

A run gains what its gap does, what each of its tokens does, and what each pair of neighbours does.
No pair loses. Token 0 stands for the filler: the best addition when pairs are left aside.
"""

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.compiled import compiled

# Pairs of tokens, and what each gains: within a run, and where a run meets the message.
Pairs = tuple[Ints, Ints, Floats, Floats]
# The tokens around each gap, and what parting them gains.
Gaps = tuple[Ints, Ints, Floats]


@compiled
def useful_pairs(lefts: Ints, rights: Ints, gains: Floats, tokens: Floats, is_own: Bools) -> Ints:
    """The pairs that a best run may need. With any other, the filler would do as well.

    `tokens` is what each gains when it is added, and `is_own` says which the message has.
    """
    kept = np.flatnonzero(gains > 0)
    for _ in range(3):
        before, after = np.zeros(len(tokens)), np.zeros(len(tokens))
        for at in kept:
            after[lefts[at]] = max(after[lefts[at]], gains[at])
            before[rights[at]] = max(before[rights[at]], gains[at])
        count = 0
        for at in kept:
            left, right = lefts[at], rights[at]
            left_lack = min(tokens[left] + before[left] - tokens[0], 0.0)
            right_lack = min(tokens[right] + after[right] - tokens[0], 0.0)
            lack = left_lack + right_lack
            lack = max(lack, right_lack) if is_own[left] else lack
            lack = max(lack, left_lack) if is_own[right] else lack
            if gains[at] + lack > 0:
                kept[count], count = at, count + 1
        kept = kept[:count]
    return kept


@compiled
def gap_gains(pairs: Pairs, firsts: Ints, tokens: Floats, gaps: Gaps, most: int) -> Floats:
    """What the best run of each length gains in each gap.

    Gaps are sorted by their left token, and pairs by their right, for which they start at `firsts`.
    """
    lefts, _, _, gains = pairs
    found = np.zeros((len(gaps[0]), most + 1))
    ending, best = np.empty((0, 0)), np.empty(0)
    for gap in range(len(found)):
        if gap == 0 or gaps[0][gap] != gaps[0][gap - 1]:
            ending, best = _runs_after(pairs, tokens, gaps[0][gap], most)
        for length in range(1, most + 1):
            found[gap, length] = best[length]
        for at in range(firsts[gaps[1][gap]], firsts[gaps[1][gap] + 1]):
            for length in range(1, most + 1):
                found[gap, length] = max(found[gap, length], ending[length, lefts[at]] + gains[at])
        for length in range(1, most + 1):
            found[gap, length] += gaps[2][gap]
    return found


@compiled
def shared_out(gains: Floats) -> tuple[Floats, Ints]:
    """The most that each number of words gains, and each gap's share if no later gap has any."""
    count, width = gains.shape
    best, lengths = np.zeros(width), np.zeros((count, width), np.int64)
    for gap in range(count):
        for total in range(width - 1, 0, -1):
            for length in range(1, total + 1):
                if best[total - length] + gains[gap, length] > best[total]:
                    best[total] = best[total - length] + gains[gap, length]
                    lengths[gap, total] = length
    return best, lengths


@compiled
def best_run(pairs: Pairs, tokens: Floats, left: int, right: int, length: int) -> Ints:
    """The tokens of the best run of this length between two others."""
    lefts, rights, inner, outer = pairs
    ending, _ = _runs_after(pairs, tokens, left, length)
    run = np.empty(length, np.int64)
    for place in range(length, 0, -1):
        joined, gains = ending[place].copy(), outer if place == length else inner
        for at in range(len(gains)):
            if rights[at] == right:
                joined[lefts[at]] += gains[at]
        run[place - 1] = right = joined.argmax()
    return run


@compiled
def _runs_after(pairs: Pairs, tokens: Floats, left: int, most: int) -> tuple[Floats, Floats]:
    """For each length, what the best run that ends in each token gains, and the best of those."""
    lefts, rights, inner, outer = pairs
    ending, best = np.empty((most + 1, len(tokens))), np.zeros(most + 1)
    for token in range(len(tokens)):
        ending[0, token] = 0.0 if token == left else -np.inf
    for length in range(1, most + 1):
        last, now, gains = ending[length - 1], ending[length], outer if length == 1 else inner
        now.fill(best[length - 1])
        for at in range(len(gains)):
            now[rights[at]] = max(now[rights[at]], last[lefts[at]] + gains[at])
        best[length] = -np.inf
        for token in range(len(tokens)):
            now[token] += tokens[token]
            best[length] = max(best[length], now[token])
    return ending, best
