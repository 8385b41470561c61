"""A greedy search for word changes that undo every flagged passage, and any linear margins."""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.models.passage.runs import best_run, distinct_words, heavy_runs

# In place of a gap's number, this marks a change as a disguise.
DISGUISED = -1
_RUNS = 8


@compiled
def greedy_changes(
    words: Ints,
    gaps: Ints,
    weights: Floats,
    prices: Floats,
    room: float,
    gains: Floats,
    needs: Floats,
    favour: float,
    most: int,
    prunes: bool,
) -> tuple[Ints, bool]:
    """Up to `most` changes, each as its word and gap, and whether they are enough.

    No run may weigh more than `room`, and each linear margin must fall by its part of `needs`.
    `gaps` are the places in `words` where words may be added. `prices` has a row for additions and
    one for disguises, and so has `gains` for each margin. `favour` weighs additions against
    disguises. If it `prunes`, changes that later ones made needless are dropped.
    """
    # Each gap is widened, so that every step has a free place in it.
    text, slots = np.full(len(words) + most * len(gaps), -1), gaps + most * np.arange(len(gaps))
    passed = 0
    for at in range(len(words)):
        while passed < len(gaps) and gaps[passed] <= at:
            passed += 1
        text[at + most * passed] = words[at]
    live, prices, left = weights.copy(), prices.copy(), needs.copy()
    marks, added = np.zeros(len(weights), np.int64), np.zeros(len(weights), np.int64)
    changes, count = np.zeros((most, 2), np.int64), 0

    def make(step: int, sign: int) -> None:
        """Make a change, or with a sign of -1 take it back."""
        word, gap = changes[step, 0], changes[step, 1]
        is_first = True
        if gap == DISGUISED:
            live[word] = 0.0 if sign > 0 else weights[word]
        else:
            text[slots[gap] + step] = word if sign > 0 else -1
            is_first = added[word] == (0 if sign > 0 else 1)
            added[word] += sign
        for at in range(len(left) if is_first else 0):
            left[at] -= sign * gains[at, int(gap == DISGUISED), word]

    while True:
        # A row for each gap, and the last for disguises.
        merits = np.zeros((len(gaps) + 1, len(weights)))
        is_flagged = _weigh_runs(merits, text, slots, live, room, marks)
        for at in range(len(left)):
            if left[at] > 0:
                is_flagged = True
                _weigh_margin(merits, gains[at], left[at], added)
        word, gap = _best_change(merits, prices, favour)
        if not is_flagged or word < 0 or count == most:
            break
        changes[count, 0], changes[count, 1] = word, gap
        make(count, 1)
        count += 1
        prices[1, word] = np.inf
        if gap == DISGUISED:
            prices[0, word] = np.inf

    kept = 0
    for step in range(count):
        if prunes and not is_flagged:
            make(step, -1)
            if (left <= 0).all() and best_run(text, live, marks)[0] <= room:
                continue
            make(step, 1)
        changes[kept, 0], changes[kept, 1] = changes[step, 0], changes[step, 1]
        kept += 1
    return changes[:kept], not is_flagged


@compiled
def _weigh_runs(
    merits: Floats, text: Ints, slots: Ints, weights: Floats, room: float, marks: Ints
) -> bool:
    """Credit each change with what it does for the best run, and for those on either side of it.

    Returns whether any run is too heavy.
    """
    scale, runs = max(weights.max(), -weights.min()), heavy_runs(text, weights, marks, room, _RUNS)
    for run in range(len(runs)):
        start, end = runs[run, 0], runs[run, 1]
        is_in = distinct_words(text[start:end], len(weights))
        need = best_run(text[start:end], weights, marks)[0] - room
        urgency = _urgency(need, scale)
        for word in range(len(weights)):
            merits[-1, word] += urgency * min(weights[word], need) * is_in[word]
        for gap in range(len(slots)):
            if start < slots[gap] < end:
                # Near the edge of a run, added words only cut that edge off.
                side = min(
                    best_run(text[start : slots[gap]], weights, marks)[0],
                    best_run(text[slots[gap] : end], weights, marks)[0],
                )
                for word in range(len(weights)):
                    if not is_in[word]:
                        merits[gap, word] += urgency * min(-weights[word], need, side)
    return len(runs) > 0 or room < 0


@compiled
def _weigh_margin(merits: Floats, gains: Floats, need: float, added: Ints) -> None:
    urgency = _urgency(need, gains.max())
    for word in range(len(added)):
        merits[-1, word] += urgency * min(gains[1, word], need)
        for gap in range(0 if added[word] else len(merits) - 1):
            merits[gap, word] += urgency * min(gains[0, word], need)


@compiled
def _urgency(need: float, scale: float) -> float:
    """What a unit of gain is worth: more where more changes, of about this scale, are needed."""
    return (1 + need / scale) / scale if scale > 0 else 0.0


@compiled
def _best_change(merits: Floats, prices: Floats, favour: float) -> tuple[int, int]:
    """The word and gap with the most merit for its price; word -1 if nothing helps."""
    best, chosen = 0.0, (-1, DISGUISED)
    for gap in range(DISGUISED, len(merits) - 1):
        kind, factor = (1, 1.0) if gap == DISGUISED else (0, favour)
        for word in range(merits.shape[1]):
            if (
                factor * merits[gap, word] > best * prices[kind, word]
                and prices[kind, word] < np.inf
            ):
                best, chosen = factor * merits[gap, word] / prices[kind, word], (word, gap)
    return chosen
