"""The solver for ReLU networks."""

from typing import Self

from stockade._util.arrays import Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import Solver


class NetworkSolver(Solver):
    covers = frozenset({"set", "add", "disguise"})

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        return None
