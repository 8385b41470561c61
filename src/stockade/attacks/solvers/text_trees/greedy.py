"""Greedy descent over the words of a text."""

import math
from collections.abc import Iterator

import numpy as np

from stockade.attacks.solvers.text_trees.editor import Choices, Editor
from stockade.threat.limits import TOLERANCE, exceeds

_SHORTLIST = 8
# Moves are ranked by their credit among so many dear edits, but at most so many cheap ones.
_LOOKAHEADS, _FARTHEST = (1, 3), 30
_PADDING_WORDS, _PADDING_TIMES = 3, (1, 2, 3, 5, 8, 13, 21, 34)


def descent(editor: Editor, aim: float, limit: float, thrift: float) -> list[Choices]:
    """The steps from the text until its margin is under `aim`, or no move within `limit` helps.

    Each takes the move that gains most for its price to the power `thrift`.
    """
    path: list[Choices] = [{}]
    while (margin := editor.margin(path[-1])) >= aim:
        paid, best, chosen = editor.cost(path[-1]), 0.0, None
        for after in _neighbours(editor, path[-1], max(limit - paid, 0.0)):
            if not exceeds(cost := editor.cost(after), limit):
                gain = margin - max(editor.margin(after), aim - TOLERANCE)
                if (merit := gain / (cost - paid) ** thrift) > best:
                    best, chosen = merit, after
        if chosen is None:
            break
        path.append(chosen)
    return path


def pruned(editor: Editor, choices: Choices, aim: float) -> Choices:
    """An evasion without the edits that it can spare."""
    for word in list(choices):
        while (it := choices[word]).added or it.is_hidden:
            less = it._replace(added=it.added - 1) if it.added else it._replace(is_hidden=False)
            if editor.margin(fewer := {**choices, word: less}) >= aim:
                break
            choices = fewer
    return choices


def _neighbours(editor: Editor, choices: Choices, room: float) -> Iterator[Choices]:
    """The likeliest next steps: the moves that the trees ask for, and padding."""
    prices, length = (editor.forest.add, editor.forest.hide), editor.length(choices)
    moves = set(_padding(editor, choices))
    for edits in _LOOKAHEADS:
        near = min(room, edits * max(filter(math.isfinite, prices)), _FARTHEST * min(prices))
        seen = editor.outlook(choices, length, length, near, math.inf)
        moves.update(editor.best_moves(seen.words, seen.credit, _SHORTLIST))
    return (editor.after(choices, *move) for move in sorted(moves))


def _padding(editor: Editor, choices: Choices) -> list[tuple[int, int]]:
    """Additions that lengthen the text most, and so shrink all its other features."""
    forest, (words, counts, spare, _) = editor.forest, editor.draft(choices)
    growth = forest.weighting.idf[words] ** 2 * (2 * counts[words] + 1) * (spare[words] > 0)
    heaviest = np.append(words[np.argsort(-growth)[:_PADDING_WORDS]], forest.rarest_first[:1])
    return [(word, it) for word in heaviest.tolist() for it in _PADDING_TIMES if it <= spare[word]]
