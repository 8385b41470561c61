"""Proves that nothing within a limit evades, by branching on the members' margins.

A node gives each member a range of steps on its stairs. The margins that pass in it lie under some
plane for each blend of the members, so the node is empty if that blend cannot fall so far. A linear
program picks the blend that best parts the node from all margins reached so far. If none does, the
range of the member whose curve is least convex there is split. Where only a mix of points passes, a
column is split between them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import highspy
import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.committees.descent import CommitteeDescent
from stockade.attacks.solvers.committees.knapsack import lowest_shares
from stockade.attacks.solvers.committees.options import ColumnStates
from stockade.attacks.solvers.committees.oracles import LinearOracle, OutOfWorkError, Query, Witness
from stockade.attacks.solvers.highs import quiet_highs

_CORNERS, _REUSED = 12, 8
# A witness is of use if it leaves no more than this share of the way to the aim.
_HOPE = 0.8
_PROGRAM_WORK = 100_000


class CommitteeNode(NamedTuple):
    """For each member, the first and last step that its margin may be on; and a box of states."""

    low: Ints
    high: Ints
    box: Bools


class Blends:
    """A relaxation in which each node is either empty up to the `ceiling`, or bounded by nothing.

    `witnesses` may come from other limits. `stuck` is the last mix of them that passed.
    The proof `has_gaps` if some blend took more work than its `patience`.
    """

    def __init__(
        self,
        options: ColumnStates,
        oracle: LinearOracle,
        descent: CommitteeDescent,
        witnesses: list[Witness],
        limit: float,
        work: float,
        patience: float,
    ) -> None:
        self._options, self._oracle, self._descent = options, oracle, descent
        self._stairs, self._aim = descent.stairs, descent.aim
        self._witnesses, self._allowed = witnesses, work
        self.ceiling, self.work, self._patience, self.has_gaps = limit, 0.0, patience, False
        self._proven: list[Query] = []
        self.stuck: list[tuple[float, Witness]] = []
        self._highs = quiet_highs()

    def root(self) -> CommitteeNode:
        """All steps, but for those that a linear member cannot reach even alone."""
        count = len(self._stairs)
        low, high = np.zeros(count, np.int64), np.array([len(it.edges) - 1 for it in self._stairs])
        before = self._oracle.work
        for at, (stairs, weights) in enumerate(zip(self._stairs, np.eye(count), strict=True)):
            if at not in self._options.forests:
                witness = self._oracle.lowest(weights, self.ceiling)
                low[at] = stairs.step_at(witness.margins[at])
                if not self._options.forests:
                    self._witnesses.append(witness)
        self.work += self._oracle.work - before
        return CommitteeNode(low, high, np.ones(len(self._options.price), bool))

    def branch(self, node: CommitteeNode, bound: float) -> list[tuple[float, CommitteeNode | None]]:
        least = self._heights(node.low)
        if (room := self._aim - least.sum() + 1e-15 * np.abs(least).sum()) < 0:
            return []
        tops = [
            it.heights.searchsorted(at + room, "right") - 1
            for it, at in zip(self._stairs, least, strict=True)
        ]
        node = node._replace(high=np.clip(tops, node.low, node.high))
        # A proof over trees is dear, and may empty this node too.
        for it in self._proven[-_REUSED:] if self._options.forests else ():
            if (it.box >= node.box).all() and self._plane(node, it.weights, room) <= it.aim:
                return []
        while self.work < self._allowed:
            known = [
                it
                for it in self._witnesses
                if it.price <= self.ceiling and node.box[it.point].all()
            ]
            margins = np.array([it.margins for it in known])
            self.work += 2000 * len(self._witnesses)
            weights, mix, relaxed = self._parting(node, margins, room)
            aim = self._plane(node, weights, room) if weights.any() else np.inf
            if aim + 1e-6 >= (reached := (margins @ weights).min()):
                return [(bound, it) for it in self._parts(node, known, mix, least + relaxed)]
            query = Query(weights, aim, aim + _HOPE * (reached - aim), self.ceiling, node.box)
            before, work = self._oracle.work, min(self._allowed - self.work, self._patience)
            try:
                witness = self._oracle.answer(query, work)
            except OutOfWorkError:
                # The proof is lost, but other nodes may yet show evasions.
                self.has_gaps = True
                return []
            finally:
                self.work += self._oracle.work - before
            if witness is None:
                self._proven.append(query)
                return []
            self._witnesses.append(witness)
            if self._descent.passes(self._options, witness.point):
                break
        return [(bound, None)]

    def _parting(
        self, node: CommitteeNode, margins: Floats, room: float
    ) -> tuple[Floats, Floats, Floats]:
        """The blend that parts the margins from a few corners of the node's steps.

        With it come the mix of margins that is nearest, and how far each member rises there.
        """
        count, known = len(self._stairs), len(margins)
        steps = np.linspace(node.low, node.high, _CORNERS).T.astype(np.int64)
        edges = np.array([it.edges[at] for it, at in zip(self._stairs, steps, strict=True)])
        rises = np.array(
            [it.heights[at] - it.heights[at[0]] for it, at in zip(self._stairs, steps, strict=True)]
        )
        # A member whose last step has no end can take no part in a blend.
        is_bounded = np.isfinite(edges[:, -1])
        member = np.repeat(np.eye(count), _CORNERS, axis=1)
        scales = np.array([[it.scale] for it in self._stairs])
        # Columns: the mix, each member's corners, and the distance between the two.
        matrix = np.zeros((2 * count + 2, known + count * _CORNERS + 1))
        matrix[:count] = np.hstack(
            [np.clip(margins.T, -1e5, 1e5), -member * np.clip(edges, -1e5, 1e5).ravel(), -scales]
        )
        matrix[count:-2, known:-1], matrix[-2, :known] = member, 1
        matrix[-1, known:-1] = rises.ravel() / max(room, 1e-300)
        upper = np.hstack([np.where(is_bounded, 0, np.inf), np.ones(count + 2)])
        lower = np.hstack([np.full(count, -np.inf), np.ones(count + 1), -np.inf])
        values, duals = self._solved(matrix, lower, upper)
        relaxed = (values[known:-1].reshape(count, -1) * rises).sum(axis=1)
        weights = np.where(is_bounded & (duals[:count] < -1e-9), -duals[:count], 0)
        return weights, values[:known], relaxed * is_bounded

    def _solved(self, matrix: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The values and duals where the last variable is least. Nothing proven rests on them."""
        height, width = matrix.shape
        rows, columns = np.nonzero(matrix)
        costs, starts = np.append(np.zeros(width - 1), 1), rows.searchsorted(np.arange(height + 1))
        by_row, minimise = int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize)
        shape = width, height, len(rows), by_row, minimise, 0.0
        ranges = -1e3 * costs, np.full(width, np.inf), lower, upper
        entries = starts.astype(np.int32), columns.astype(np.int32), matrix[rows, columns]
        self._highs.passModel(*shape, costs, *ranges, *entries, np.zeros(width, np.int32))
        self._highs.run()
        self.work += _PROGRAM_WORK + 20 * matrix.size
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return np.eye(1, width)[0], np.zeros(height)
        solution = self._highs.getSolution()
        return np.array(solution.col_value), np.array(solution.row_dual)

    def _plane(self, node: CommitteeNode, weights: Floats, room: float) -> float:
        """The highest blend of any margins in the node that pass."""
        ranges = [
            (self._stairs[at], slice(node.low[at], node.high[at] + 1), weights[at])
            for at in np.flatnonzero(weights)
        ]
        rises = np.concatenate([it.heights[at] - it.heights[at.start] for it, at, _ in ranges])
        gains = np.concatenate([weight * it.edges[at] for it, at, weight in ranges])
        if np.isinf(gains).any():
            return np.inf
        first = np.cumsum([0, *(at.stop - at.start for _, at, _ in ranges)])
        self.work += 10 * len(rises)
        shares = lowest_shares(first, np.arange(len(rises)), rises, -gains, room)
        return float(gains @ shares + 1e-12 * np.abs(gains) @ shares)

    def _parts(
        self, node: CommitteeNode, known: list[Witness], mix: Floats, relaxed: Floats
    ) -> Sequence[CommitteeNode | None]:
        """The parts of a node that no blend parts from this mix; None if it cannot be split."""
        margins = mix @ [it.margins for it in known]
        if not self._holds(node, margins) and (node.low < node.high).any():
            return self._halves(node, margins, relaxed)
        self.stuck = [(mix[at], known[at]) for at in np.argsort(-mix) if mix[at] > 1e-6]
        points = [it.point for _, it in self.stuck]
        boxes = self._oracle.halves(node.box, *points[:2]) if len(points) > 1 else []
        return [node._replace(box=it) for it in boxes] or [None]

    def _holds(self, node: CommitteeNode, margins: Floats) -> bool:
        """Whether margins at least as high as these lie in the node and pass."""
        steps = np.maximum(self._steps_at(margins - 1e-6), node.low)
        return bool((steps <= node.high).all() and self._heights(steps).sum() <= self._aim)

    def _halves(self, node: CommitteeNode, margins: Floats, relaxed: Floats) -> list[CommitteeNode]:
        """Split the member whose `relaxed` height lies furthest under its stairs."""
        steps = np.clip(self._steps_at(margins), node.low, node.high)
        gaps = np.where(node.low < node.high, self._heights(steps) - relaxed, -np.inf)
        at = gaps.argmax()
        cut = min((2 * steps[at] + node.low[at] + node.high[at]) // 4, node.high[at] - 1)
        high, low = node.high.copy(), node.low.copy()
        high[at], low[at] = cut, cut + 1
        return [node._replace(low=low), node._replace(high=high)]

    def _steps_at(self, margins: Floats) -> Ints:
        return np.array([it.step_at(at) for it, at in zip(self._stairs, margins, strict=True)])

    def _heights(self, steps: Ints) -> Floats:
        return np.array([it.heights[at] for it, at in zip(self._stairs, steps, strict=True)])
