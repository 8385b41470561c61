"""Finds, once for all texts, the words that are most worth adding."""

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.searches.scores import Falls, quick_and_near
from stockade.threat.edits import Change, Edits
from stockade.threat.text.kinds import appending_kinds

# The queries spent, for each distinct word of each text, and their limits.
_FOR_EACH_WORD, _FEWEST, _MOST = 1.5, 300, 3000
_LARGEST_GROUP = 32
_KEPT = 100


def best_additions(
    problem: Problem, rows: Ints, strength: Floats, variants: list[int], falls: Falls
) -> list[Change]:
    """The additions that lower the score of one short text most, the best first."""
    space = problem.space
    wanted = np.clip(_FOR_EACH_WORD * space.values(rows).nnz, _FEWEST, _MOST) * problem.effort
    row = quick_and_near(problem, rows)
    benign_first = np.argsort(-strength, kind="stable")
    gains: dict[Change, float] = {}
    for kind in appending_kinds():
        words = benign_first[np.isfinite(space.word_prices[kind, benign_first])]
        screen = _Screen(row, kind, variants[kind], falls)
        if len(words := screen.shortlist(words, int(wanted))):
            merits = screen.gains(words, 1) / space.word_prices[kind, words]
            changes = (Change(column, 1, kind, variants[kind]) for column in words.tolist())
            gains.update(zip(changes, merits.tolist(), strict=True))
    return sorted(gains, key=gains.__getitem__, reverse=True)[:_KEPT]


class _Screen:
    """Adds words to one text."""

    def __init__(self, row: int, kind: int, variant: int, falls: Falls) -> None:
        self._row, self._kind, self._variant, self._falls = row, kind, variant, falls

    def shortlist(self, words: Ints, queries: int) -> Ints:
        """The words to try alone: the likeliest, and those of the best groups of the others."""
        if len(words) <= queries or queries < 4:
            return words[:queries]
        likeliest, others = words[: queries // 2], words[queries // 2 :]
        size = min(-(-len(others) // (queries // 4)), _LARGEST_GROUP)
        others = others[: size * (queries // 4)]
        best_groups = np.argsort(-self.gains(others, size), kind="stable")
        ranked = (best_groups[:, None] * size + np.arange(size)).ravel()
        return np.append(likeliest, others[ranked[ranked < len(others)][: queries // 4]])

    def gains(self, words: Ints, size: int) -> Floats:
        """The fall in score for each group of `size` words."""
        owners = np.arange(len(words)) // size
        rows, ones = np.full(owners[-1] + 1, self._row), np.ones(len(words), np.int64)
        return self._falls(
            Edits(rows, owners, words, ones.astype(float), self._kind * ones, self._variant * ones)
        )
