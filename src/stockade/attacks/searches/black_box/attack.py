"""A search that needs only answers from the model. What it finds is an upper bound, no more."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints, batches
from stockade._util.progress import Advance
from stockade.attacks.problem import Problem
from stockade.attacks.searches.benign import Hints
from stockade.attacks.searches.black_box.climbing import Climber
from stockade.attacks.searches.black_box.options import Neighbourhood
from stockade.attacks.searches.black_box.words.descent import WordDescent
from stockade.attacks.searches.black_box.words.screening import best_additions
from stockade.attacks.searches.black_box.words.shortlists import shortlists
from stockade.attacks.searches.rounds import answer_side_by_side, run_side_by_side
from stockade.attacks.searches.ruled import submit_repaired
from stockade.attacks.searches.scores import falls_by, gives_only_verdicts
from stockade.attacks.searches.variants import best_variants
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import Edits

NAME = "search"
QUERIES_PER_SAMPLE = 4000
_SAMPLES_AT_ONCE = 64


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    # Texts are slow to score, and where there is a bound, a method that saw inside has failed.
    is_spared = (verifier.lower_bound(rows) > 0) & bool(problem.space.lexicons)
    sparing = replace(problem, effort=problem.effort / 10)
    parts = (problem, rows[~is_spared]), (sparing, rows[is_spared])
    return np.concatenate([_searched(it, verifier, its, advance) for it, its in parts])


def _searched(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    if not len(rows) or int(QUERIES_PER_SAMPLE * problem.effort) == 0:
        return rows
    search, space = _Search(problem, verifier, rows, advance), problem.space
    has_only_words = space.lexicons and not space.kinds_of_move & {"set", "act"}
    if has_only_words and not gives_only_verdicts(problem):
        rows = search.descend(rows)
    if len(rows):
        search.climb(rows)
    return rows[:0]


class _Search:
    """The two searches, and what they both first learn of the model."""

    def __init__(self, problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> None:
        self._problem, self._verifier, self._advance = problem, verifier, advance
        self._allowance = int(QUERIES_PER_SAMPLE * problem.effort)
        self._spent: dict[int, int] = {}
        self._hints = Hints(problem, rows)
        self._falls = falls_by(problem, verifier, NAME)
        self._variants = best_variants(problem, rows, self._hints.strength, self._falls)

    def descend(self, rows: Ints) -> Ints:
        """Search texts with few queries. Returns those on which no single change led further."""
        problem, verifier, hints = self._problem, self._verifier, self._hints
        additions = best_additions(problem, rows, hints.strength, self._variants, self._falls)
        # Some is kept for a climb.
        stuck, allowance = [], self._allowance * 3 // 4
        for batch in _in_batches(rows):
            descents = [WordDescent(problem, row, allowance, verifier.cost[row]) for row in batch]
            lists = (
                shortlists(problem.space, row, hints, self._variants, additions) for row in batch
            )
            run_side_by_side(map(WordDescent.search, descents, lists), verifier, NAME)
            self._spent |= {it.row: allowance - it.queries_left for it in descents}
            stuck += [it.row for it in descents if it.is_stuck]
            self._advance(sum(not it.is_stuck for it in descents))
        return np.array(stuck, dtype=np.int64)

    def climb(self, rows: Ints) -> None:
        """Search any samples, even where scores are flat."""
        problem, verifier = self._problem, self._verifier
        near = Neighbourhood(problem, rows, self._hints, self._variants, self._scores)
        best = verifier.best()
        known = {
            row: best.changes(at)
            for at, row in enumerate(best.rows)
            if 0 < verifier.cost[row] < np.inf
        }
        for batch in _in_batches(rows):
            options = (near.of(row, known.get(row, [])) for row in batch)
            climbers = [
                Climber(problem, it, self._allowance - self._spent.get(it.row, 0)) for it in options
            ]
            answer_side_by_side((climber.search() for climber in climbers), self._answers)
            self._advance(len(climbers))

    def _answers(self, edits: Edits) -> tuple[Any, ...]:
        if self._problem.space.rules is None:
            return self._verifier.submit(edits, NAME)
        return submit_repaired(self._problem.space, self._verifier, edits, NAME)

    def _scores(self, edits: Edits) -> Floats:
        return np.asarray(self._answers(edits)[0])


def _in_batches(rows: Ints) -> Iterator[list[int]]:
    return (rows[it].tolist() for it in batches(np.ones(len(rows), np.int64), _SAMPLES_AT_ONCE))
