"""Finds the place for added words, and the spelling for disguised ones, that a model feels most."""

from collections.abc import Callable

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.searches.black_box.scores import gives_only_verdicts, text_lengths
from stockade.threat.edits import Change, Edits
from stockade.threat.text.kinds import TEXT_EDITS

# How far each candidate's score lies below that of its unchanged sample.
Falls = Callable[[Edits], Floats]

_SAMPLES, _WORDS = 4, [8]
# A verdict shows only the edits that are large enough to turn it.
_SAMPLES_FOR_VERDICTS, _WORDS_FOR_VERDICTS = 8, [4, 16, 64]
# The first variant is the plainest, and stays unless another does this much better.
CLEARLY = 1.1


def best_variants(problem: Problem, rows: Ints, strength: Floats, falls: Falls) -> list[int]:
    """For each kind of text edit, the variant that moves the scores of a few samples most."""
    space, best = problem.space, [0] * len(TEXT_EDITS)
    count, sizes = _SAMPLES, _WORDS
    if gives_only_verdicts(problem):
        count, sizes = _SAMPLES_FOR_VERDICTS, _WORDS_FOR_VERDICTS
    # The longest is among them, since a model may read only a part of it.
    longest_first = rows[np.argsort(-text_lengths(problem, rows), kind="stable")]
    tried = longest_first[:: -(-len(rows) // count)]
    benign_first = np.argsort(-strength, kind="stable")
    for kind, edit in enumerate(TEXT_EDITS):
        allowed = benign_first[np.isfinite(space.word_prices[kind, benign_first])]
        if edit.variants == 1 or not len(allowed):
            continue
        words = [
            allowed if edit.appends else allowed[np.isin(allowed, its.indices)][::-1]
            for its in (space.values(np.array([row])) for row in tried)
        ]
        changes = [
            [Change(column, 1, kind, variant) for column in its[:size].tolist()]
            for variant in range(edit.variants)
            for its in words
            for size in sizes
        ]
        edits = Edits.of(np.tile(np.repeat(tried, len(sizes)), edit.variants), changes)
        # Without hints the words may as well raise the score, which shows as much.
        moved = np.abs(np.nan_to_num(falls(edits), neginf=0, posinf=0))
        felt = moved.reshape(edit.variants, -1).sum(axis=1)
        best[kind] = int(felt.argmax()) if felt.max() > CLEARLY * felt[0] else 0
    return best
