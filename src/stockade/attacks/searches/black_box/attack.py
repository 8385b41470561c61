"""A search that needs only answers from the model. What it finds is an upper bound, no more."""

from dataclasses import replace

import numpy as np

from stockade._util.arrays import Ints, batches
from stockade._util.progress import Advance
from stockade.attacks.problem import Problem
from stockade.attacks.searches.black_box.climbing import Climber
from stockade.attacks.searches.black_box.options import Neighbourhood
from stockade.attacks.searches.rounds import run_side_by_side
from stockade.attacks.verifier import Verifier

NAME = "search"
QUERIES_PER_SAMPLE = 4000
_SAMPLES_AT_ONCE = 64


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    if problem.space.lexicons and verifier.lower_bound(rows).all():
        # Texts are slow to score, and a method that saw inside the model has already failed.
        problem = replace(problem, effort=problem.effort / 10)
    allowance = int(QUERIES_PER_SAMPLE * problem.effort)
    if not allowance:
        return rows
    neighbourhood = Neighbourhood(problem, rows, lambda edits: verifier.submit(edits, NAME)[0])
    best = verifier.best()
    known = {
        row: best.changes(at) for at, row in enumerate(best.rows) if 0 < verifier.cost[row] < np.inf
    }
    for batch in batches(np.ones(len(rows), np.int64), _SAMPLES_AT_ONCE):
        climbers = [
            Climber(problem, neighbourhood.of(row, known.get(row, [])), allowance)
            for row in rows[batch]
        ]
        run_side_by_side((climber.search() for climber in climbers), verifier, NAME)
        advance(len(climbers))
    return rows[:0]
