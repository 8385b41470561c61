"""A greedy search for word changes that undo every flagged passage, and any linear margins."""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled
from stockade.attacks.solvers.passages.stakes import stakes
from stockade.models.passage.pairs import terms_of
from stockade.models.passage.runs import best_run, heavy_runs

# In place of a gap's number, this marks a change as a disguise.
DISGUISED = -1
_RUNS = 8


@compiled
def greedy_changes(
    words: Ints,
    gaps: Ints,
    known: Ints,
    weights: Floats,
    pairs: Ints,
    marks: Ints,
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
    Words are places in `known`, and `gaps` the places in `words` where words may be added. `prices`
    has a row for additions and one for disguises, and so has `gains` for each margin. `favour`
    weighs additions against disguises. If it `prunes`, changes that later ones made needless are
    dropped.
    """
    prices, left, added = prices.copy(), needs.copy(), np.zeros(len(known), np.int64)
    changes, is_made, count = np.zeros((most, 2), np.int64), np.zeros(most, np.bool_), 0

    def make(step: int, sign: int) -> None:
        """Make a change, or with a sign of -1 take it back."""
        word, gap, is_first = changes[step, 0], changes[step, 1], True
        is_made[step] = sign > 0
        if gap != DISGUISED:
            is_first = added[word] == (0 if sign > 0 else 1)
            added[word] += sign
        for at in range(len(left) if is_first else 0):
            left[at] -= sign * gains[at, int(gap == DISGUISED), word]

    def edited() -> tuple[Ints, Ints, Ints]:
        text, slots = _edited(words, gaps, changes[is_made], len(known))
        numbers = np.where(text < 0, -1, known[text])
        return text, slots, terms_of(numbers, pairs, len(weights) - len(pairs))

    while True:
        # A row for each gap, and the last for disguises.
        merits = np.zeros((len(gaps) + 1, len(known)))
        text, slots, terms = edited()
        is_flagged = _weigh_runs(merits, text, slots, terms, weights[known], weights, room, marks)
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

    for step in range(count if prunes and not is_flagged else 0):
        make(step, -1)
        if (left > 0).any() or best_run(edited()[2], weights, marks)[0] > room:
            make(step, 1)
    return changes[is_made], not is_flagged


@compiled
def _edited(words: Ints, gaps: Ints, changes: Ints, count: int) -> tuple[Ints, Ints]:
    """The words after these changes, and where each gap starts among them."""
    is_disguised = np.zeros(count + 1, np.bool_)
    is_disguised[changes[changes[:, 1] == DISGUISED, 0]] = True
    text, slots, done, length = np.empty(len(words) + len(changes), np.int64), gaps.copy(), 0, 0
    for gap in range(len(gaps) + 1):
        until = gaps[gap] if gap < len(gaps) else len(words)
        for word in words[done:until]:
            text[length] = -1 if is_disguised[word] else word
            length += 1
        if gap < len(gaps):
            slots[gap], done = length, until
            for word in changes[changes[:, 1] == gap, 0]:
                text[length] = word
                length += 1
    return text[:length], slots


@compiled
def _weigh_runs(
    merits: Floats,
    text: Ints,
    slots: Ints,
    terms: Ints,
    own: Floats,
    weights: Floats,
    room: float,
    marks: Ints,
) -> bool:
    """Credit each change with what it does for the best run, and for those on either side of it.

    `own` is the weight of each word that may be changed. Returns whether any run is too heavy.
    """
    scale, runs = np.abs(own).max(), heavy_runs(terms, weights, marks, room, _RUNS)
    for run in runs:
        start, end = run[0], run[1]
        by_word, is_in, _ = stakes(text, terms, run, weights, marks, len(own))
        need = best_run(terms[start:end], weights, marks)[0] - room
        urgency = _urgency(need, max(scale, by_word.max()))
        merits[-1] += urgency * np.minimum(by_word, need)
        for gap in range(len(slots)):
            at = 2 * slots[gap] - 1
            if start <= at < end:
                # What lies on either side of the gap stays as it is.
                side = max(
                    best_run(terms[start:at], weights, marks)[0],
                    best_run(terms[at + 1 : end], weights, marks)[0],
                )
                most = min(need, need + room - side)
                is_lost = terms[at] >= 0 and (terms[start:end] == terms[at]).sum() == 1
                parted = weights[terms[at]] if is_lost else 0.0
                for word in range(len(own)):
                    merits[gap, word] += urgency * min(parted - own[word] * (not is_in[word]), most)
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
