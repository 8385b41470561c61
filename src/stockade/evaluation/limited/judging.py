"""The true model's verdicts on what the attacker proposes."""

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import Edits

METHOD = "surrogate"
_ENOUGH_FOR_A_CALL = 300
_LOOK_AHEAD = 1.5


class BudgetJudge:
    """Keeps, in `costs`, the first budget at which each sample got through.

    A call to the model costs more than a few samples do, so candidates wait for those of the next
    budgets. An attacker may thus hear late that a sample is through, which changes no cost.
    """

    def __init__(self, verifier: Verifier) -> None:
        self._verifier, self.costs = verifier, verifier.cost.copy()
        self._waiting: list[tuple[Edits, Floats]] = []
        self._due = 0.0

    def __call__(self, edits: Edits, budget: float) -> Bools:
        if len(changing := edits.changing()):
            if not self._waiting:
                self._due = budget * _LOOK_AHEAD
            self._waiting.append((changing, np.full(len(changing), budget)))
        if budget >= self._due or sum(len(it) for it, _ in self._waiting) >= _ENOUGH_FOR_A_CALL:
            self.flush()
        return np.isfinite(self.costs[edits.rows])

    def flush(self) -> None:
        """Put the waiting candidates to the model."""
        if self._waiting:
            edits = Edits.joined(it for it, _ in self._waiting)
            budgets, self._waiting = np.concatenate([it for _, it in self._waiting]), []
            passes = self._verifier.submit(edits, METHOD)[1]
            passes &= np.isfinite(self._verifier.cost[edits.rows])
            np.minimum.at(self.costs, edits.rows[passes], budgets[passes])
