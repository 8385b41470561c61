"""How far a unit of cost moves the columns that actions and formulas drive.

Sizes are exact for sums and multiples, and typical of the samples for anything curved. A direction
is ruled out only where no move leads that way. Relations are ignored: they only take moves away.
"""

from functools import reduce

import numpy as np

from stockade._util.arrays import Floats
from stockade.threat.expressions import Expression
from stockade.threat.limits import Limits
from stockade.threat.rules.bound import RuledCells, Rules

_LETTERS_IN_A_WORD = 8
# For an open range. Infinities would not cancel.
_FAR = 1e100


def driven_reach(rules: Rules, limits: Limits, rise: Floats, fall: Floats) -> tuple[Floats, Floats]:
    """`rise` and `fall`, which hold each column's own moves, with what the rules add."""
    effects, rise, fall = _Effects(rules, limits, rise, fall), rise.copy(), fall.copy()
    for column in rules.driven.tolist():
        low, high = effects.on_column[column]
        for reach, each in ((rise, high), (fall, -low)):
            reach[column] = np.linalg.norm(each.clip(0), 2 if limits.power == 2 else np.inf)
    return rise, fall


class _Effects:
    """An effect has two rows: the least and the most that each move adds, for a unit of cost.

    The moves are to raise each of the rules' columns, to lower each, and to take each action.
    """

    def __init__(self, rules: Rules, limits: Limits, rise: Floats, fall: Floats) -> None:
        self._rules, columns, actions = rules, rules.columns, rules.actions
        self._cells = RuledCells(*[rules.originals(np.arange(len(rules.table)))] * 2)
        self._prices = np.concatenate([limits.cost[columns], limits.cost[columns], actions.costs])
        is_text = np.isin(columns, rules.texts)
        by_word = _LETTERS_IN_A_WORD * limits.movable[columns] / limits.cost[columns]
        own = (np.where(is_text, by_word, it[columns]) for it in (rise, fall))
        up, down = (np.diag(np.nan_to_num(it, nan=1, posinf=_FAR)) for it in own)
        moves = np.vstack([up, -down, actions.changes / actions.costs[:, None]])
        self.on_column = {
            column: np.array([moves[:, at]] * 2) for column, at in rules.places.items()
        }
        for column, formula in rules.derived.items():
            self.on_column[column] = self._of(formula)

    def _of(self, node: Expression) -> Floats:
        if not any(node.inputs()):
            return np.zeros((2, len(self._prices)))
        if not node.parts:
            return self.on_column[node.value]
        parts = [self._of(it) for it in node.parts]
        match node.operation:
            case "sum":
                return np.asarray(sum(parts))
            case "negative":
                return -parts[0][::-1]
            case "abs":
                return _either_way(parts[0])
            case "min" | "max":
                return np.array([np.min(parts, (0, 1)), np.max(parts, (0, 1))])
            case "log":
                return parts[0] / self._typical(node.parts[0])
            case "*":
                pairs = zip((parts, parts[::-1]), node.parts[::-1], strict=True)
                return np.asarray(sum(self._times(a, b, it, 1) for (a, b), it in pairs))
            case "/":
                slope = self._typical(node) / self._typical(divisor := node.parts[1])
                return self._times(parts[0], parts[1], divisor, -1) + _either_way(parts[1]) * slope
        # A condition or a category may cross its whole range in one change.
        span = np.ptp(node.value[np.isfinite(node.value)]) if node.operation == "lookup" else 1
        is_moved = reduce(np.logical_or, (it.any(axis=0) for it in parts))
        return np.outer([-span, span], is_moved / self._prices)

    def _times(self, effect: Floats, on_factor: Floats, factor: Expression, power: int) -> Floats:
        """Its direction is known if the factor cannot move, and has one sign in all samples."""
        values, effect = self._values(factor), effect * self._typical(factor) ** power
        if on_factor.any() or ((values < 0).any() and (values > 0).any()):
            return _either_way(effect)
        return -effect[::-1] if (values < 0).any() else effect

    def _typical(self, node: Expression) -> float:
        sizes = abs(self._values(node))
        return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0

    def _values(self, node: Expression) -> Floats:
        values = self._rules.value(node, self._cells)
        return np.asarray(values[np.isfinite(values)])


def _either_way(effect: Floats) -> Floats:
    return np.outer([-1, 1], abs(effect).max(axis=0))
