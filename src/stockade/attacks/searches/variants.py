"""Finds the place for added words, and the spelling for disguised ones, that a model feels most."""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.searches.scores import Falls, gives_only_verdicts, text_lengths
from stockade.threat.edits import Change, Edits
from stockade.threat.text.kinds import TEXT_EDITS

_SAMPLES, _WORDS = 4, [8]
# A verdict shows only the edits that are large enough to turn it.
_SAMPLES_FOR_VERDICTS, _WORDS_FOR_VERDICTS = 8, [4, 16, 64]
# The first variant is the plainest, and stays unless another does better by this share.
CLEARLY = 0.1
# A move this large comes of a text that the model fails on.
_REFUSED = 1e299


def best_variants(problem: Problem, rows: Ints, strength: Floats, falls: Falls) -> list[int]:
    """For each kind of text edit, the variant that moves the scores of a few samples most."""
    space, best = problem.space, [0] * len(TEXT_EDITS)
    count, sizes = _trials(problem)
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
        moved = falls(edits) if strength.max() > 0 else np.abs(falls(edits))
        felt = np.where(np.abs(moved) < _REFUSED, moved, 0).reshape(edit.variants, -1).sum(axis=1)
        best[kind] = int(felt.argmax()) if felt.max() - felt[0] > CLEARLY * abs(felt[0]) else 0
    return best


def most_queries(problem: Problem) -> int:
    """The most that `best_variants` asks."""
    count, sizes = _trials(problem)
    return count * len(sizes) * sum(edit.variants for edit in TEXT_EDITS)


def _trials(problem: Problem) -> tuple[int, list[int]]:
    """How many samples are tried, and with how many changed words."""
    if gives_only_verdicts(problem):
        return _SAMPLES_FOR_VERDICTS, _WORDS_FOR_VERDICTS
    return _SAMPLES, _WORDS
