"""The linear program that blends some points of the pieces, and so prices the rivals."""

import highspy
import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.highs import quiet_highs

# What it costs to miss a need by 1, where costs and needs are near 1.
_PENALTY = 1e5


class MasterProgram:
    """The master problem of a Dantzig-Wolfe decomposition. No proof rests on its accuracy."""

    def __init__(self) -> None:
        self._highs = quiet_highs(
            primal_feasibility_tolerance=1e-9, dual_feasibility_tolerance=1e-9
        )

    def solve(
        self, costs: Floats, effects: Floats, needs: Floats, group: Ints, is_forced: Bools
    ) -> tuple[float, Floats, Floats] | None:
        """The least cost, each point's weight and each rival's price. None if HiGHS cannot tell.

        The weighted `effects` should be at most the `needs`. The weights in each `group` add up to
        at most 1, and to 1 if it `is_forced`.
        """
        (points, rivals), groups = effects.shape, len(is_forced)
        places, entries = np.empty((points, rivals + 1), np.int32), np.ones((points, rivals + 1))
        places[:, :-1], places[:, -1], entries[:, :-1] = np.arange(rivals), rivals + group, effects
        count, size = points + rivals, entries.size
        starts = np.append(np.arange(0, size, rivals + 1), np.arange(size, size + rivals + 1))
        by_column, minimise = int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMinimize)
        status = self._highs.passModel(
            *(count, rivals + groups, size + rivals, by_column, minimise, 0.0),
            *(np.append(costs, [_PENALTY] * rivals), np.zeros(count), np.full(count, np.inf)),
            np.append([-np.inf] * rivals, np.where(is_forced, 1, -np.inf)),
            np.append(needs, np.ones(groups)),
            starts.astype(np.int32),
            np.append(places, np.arange(rivals, dtype=np.int32)),
            np.append(entries, [-1.0] * rivals),
            np.zeros(count, np.int32),
        )
        if status == highspy.HighsStatus.kError:
            return None
        self._highs.run()
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        solution = self._highs.getSolution()
        prices = np.maximum(np.negative(solution.row_dual[:rivals]), 0)
        return self._highs.getObjectiveValue(), np.array(solution.col_value[:points]), prices
