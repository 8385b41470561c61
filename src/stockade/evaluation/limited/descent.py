"""Lowers a surrogate's score, by the method that transfers best from its family."""

from contextlib import suppress

from stockade._util.arrays import Floats, Ints
from stockade.attacks import runner
from stockade.attacks.problem import Problem
from stockade.attacks.solver import Judge
from stockade.attacks.solvers.trees.solver import TreeSolver
from stockade.detectors.pipeline.feature_prober import ProbeRefusedError


def lower_scores(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    """As the runner's, but the splits of trees are not taken for those of the true model."""
    with suppress(ProbeRefusedError):
        if len(budgets) and (trees := TreeSolver.of(problem.unruled, rows)):
            from stockade.evaluation.limited.tree_descent import TreeDescent  # It loads numba.

            TreeDescent(problem.unruled.space, trees.layout).descend(rows, budgets, judge)
            return True
    return runner.lower_scores(problem, rows, budgets, judge)
