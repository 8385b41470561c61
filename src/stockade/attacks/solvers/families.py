"""The list of solvers. Each that knows the model attacks what the earlier ones leave."""

from stockade.attacks.solver import Solver
from stockade.attacks.solvers.additive.ruled import RuledAdditiveSolver
from stockade.attacks.solvers.additive.solver import AdditiveSolver
from stockade.attacks.solvers.bags.solver import BagSolver
from stockade.attacks.solvers.characters.solver import CharacterSolver
from stockade.attacks.solvers.committees.solver import CommitteeSolver
from stockade.attacks.solvers.curves.solver import CurveSolver
from stockade.attacks.solvers.kernels.solver import KernelSolver
from stockade.attacks.solvers.networks.solver import NetworkSolver
from stockade.attacks.solvers.passages.solver import PassageSolver
from stockade.attacks.solvers.projected_trees.solver import ProjectedTreeSolver
from stockade.attacks.solvers.terms.solver import TermSolver
from stockade.attacks.solvers.text_trees.solver import TextTreeSolver
from stockade.attacks.solvers.trees.ruled import RuledTreeSolver
from stockade.attacks.solvers.trees.solver import TreeSolver

SOLVERS: list[type[Solver]] = [
    AdditiveSolver,
    CurveSolver,
    RuledAdditiveSolver,
    TermSolver,
    CharacterSolver,
    BagSolver,
    PassageSolver,
    TreeSolver,
    RuledTreeSolver,
    ProjectedTreeSolver,
    TextTreeSolver,
    NetworkSolver,
    KernelSolver,
    CommitteeSolver,
]
