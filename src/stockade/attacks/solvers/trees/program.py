"""The cheapest evasion of a forest as an integer program, after Kantchelian, Tygar and Joseph.

There is a binary for each state, "this column is in this state or a later one", and a share of flow
for each node. Flow may enter a child only as far as the binaries send it there.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.trees.layout import ForestLayout

_INFEASIBLE = 2
# HiGHS meets constraints only to about this.
_SLACK = 1e-6


def solve_program(
    layout: ForestLayout, price: Floats, aim: float, limit: float, nodes: int
) -> tuple[Ints | None, float]:
    """The best point within `limit` found in so many branching `nodes`, and a cost bound."""
    trees, first = layout.trees, layout.states.first
    states, width = len(price), len(price) + len(trees.left)
    inner, leaves = np.flatnonzero(trees.left >= 0), np.flatnonzero(trees.left < 0)

    def picking(variables: Ints, weights: Floats | float = 1.0) -> sparse.csr_array:
        cells = np.arange(len(variables)), variables
        return sparse.csr_array((weights * np.ones(len(variables)), cells), (len(variables), width))

    later = np.arange(1, states + 1)
    within = picking(later - 1) - picking(later, np.where(np.isin(later, first), 0.0, 1.0))
    node, further = spread(np.diff(trees.first_flip))
    turns_left = np.where(trees.starts_left[node] ^ (further % 2 == 0), 1.0, -1.0)
    sent_left = sparse.csr_array((turns_left, (node, trees.flips)), (len(trees.left), width))[inner]
    to_left, to_right = (picking(states + side[inner]) for side in (trees.left, trees.right))
    starts_left = trees.starts_left[inner].astype(float)
    reachable = price <= limit
    objective = np.where(reachable, price / limit, 0) @ within

    lower = np.isin(np.arange(width), np.concatenate([first[:-1], states + trees.roots]))
    result = milp(
        objective,
        integrality=np.arange(width) < states,
        bounds=Bounds(lower, 1),
        constraints=[
            LinearConstraint(within, 0, reachable),
            LinearConstraint(to_left + to_right - picking(states + inner), 0, 0),
            LinearConstraint(to_left - sent_left, ub=starts_left),
            LinearConstraint(to_right + sent_left, ub=1 - starts_left),
            LinearConstraint(trees.lowest[leaves] @ picking(states + leaves), ub=aim),
            LinearConstraint(objective, ub=1 + _SLACK),
        ],
        options={"node_limit": nodes, "mip_rel_gap": _SLACK},
    )
    if result.x is None:
        return None, limit if result.status == _INFEASIBLE else 0.0
    return np.flatnonzero(within @ result.x > 0.5), (result.mip_dual_bound - _SLACK) * limit
