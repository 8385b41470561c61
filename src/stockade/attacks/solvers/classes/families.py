"""The solvers for models of more than two classes."""

from stockade.attacks.solver import Solver
from stockade.attacks.solvers.classes.linear import LinearClassSolver
from stockade.attacks.solvers.classes.trees import TreeClassSolver

CLASS_SOLVERS: list[type[Solver]] = [LinearClassSolver, TreeClassSolver]
