"""The Lagrangian relaxation of a knapsack with one need for each rival.

Any prices on the rivals mix their margins into one, against which each cell then chooses alone.
That gives a bound. A small linear program over the choices so far finds better prices.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.classes.blend import Blend
from stockade.attacks.solvers.classes.master import MasterProgram
from stockade.attacks.solvers.classes.pieces import Pieces
from stockade.threat.space import Space

_MOST_ROUNDS, _NEW_POINTS, _KEPT_POINTS = 80, 60, 150
# Shares of the need: how far past it the program aims, and the most that one of its points does.
_CLEARANCE, _VAST = 2e-8, 1e5
_SOLVED, _ROUNDING = 1e-6, 1e-12
# So many effects of pieces take as long to price as one program takes to solve.
_EFFECTS_PER_PROGRAM = 15_000


@dataclass(frozen=True)
class _Node:
    """The `pieces` that are still open to a benign class, in the order of their cells.

    They have their effects on the rivals' margins, and `place` among all of the sample's. A cell
    whose pieces are `forced` must move. `points` are pairs of a place and an amount, to start from.
    """

    needs: Floats
    pieces: Pieces
    place: Ints
    forced: Bools
    points: tuple[Ints, Floats]

    def take(self, kept: Bools) -> "_Node":
        return _Node(
            self.needs, self.pieces.take(kept), self.place[kept], self.forced[kept], self.points
        )


class _Choices(NamedTuple):
    """At some prices: a bound, and each piece's best amount, net cost, and excess over the best."""

    bound: float
    amounts: Floats
    nets: Floats
    excess: Floats


class KnapsackRelaxation:
    """Bounds one sample's cost. `best` has the pieces and amounts of the cheapest evasion found.

    An evasion's effects on the margins of `contests` are under all `needs` of some benign class.
    """

    def __init__(
        self, pieces: Pieces, contests: Floats, needs: Floats, space: Space, ceiling: float
    ) -> None:
        self._pieces, self._contests, self._needs, self._space = pieces, contests, needs, space
        self.ceiling, self.work, self._master = ceiling, 0.0, MasterProgram()
        self.best: tuple[Ints, Floats] | None = None

    def branch(self, node: _Node | None, bound: float) -> Iterator[tuple[float, _Node | None]]:
        if node is None:
            for root in self._roots():
                self._consider(root, *root.points)
                yield bound, root
            return
        node = self._affordable(node)
        choices, solution = self._priced(node, bound)
        bound = max(bound, self._rounded_up(choices.bound))
        if solution is None or bound >= self.ceiling:
            yield bound, None
            return
        at, amounts, weights = solution
        blend = Blend.of(node.pieces, at, amounts, weights)
        for taken, its_amounts in blend.roundings(node.pieces):
            self._consider(node, taken, its_amounts)
        kept = np.flatnonzero((weights > 0) | (len(at) <= _KEPT_POINTS))
        node = replace(node, points=(node.place[at[kept]], amounts[kept]))
        is_useful = choices.excess <= self._room - choices.bound
        if not (parts := list(blend.parts(node.pieces, node.forced))):
            yield bound, None
        for pieces, forced in parts:
            is_open = is_useful & (pieces.least <= pieces.most)
            if len(np.unique(pieces.cell[forced & is_open])) == len(np.unique(pieces.cell[forced])):
                yield bound, replace(node, pieces=pieces, forced=forced).take(is_open)

    @property
    def _room(self) -> float:
        """The most that a better evasion may cost."""
        return self.ceiling * (1 + 1e-9) - self._space.grain

    def _rounded_up(self, bound: float) -> float:
        return float(self._space.rounded_up(np.array([bound]))[0])

    def _roots(self) -> Iterator[_Node]:
        all_pieces, count = self._pieces, len(self._pieces.cell)
        nothing = np.empty(0, np.int64), np.empty(0)
        for contests, needs in zip(self._contests, self._needs, strict=True):
            effect, slope = all_pieces.effect @ contests.T, all_pieces.slope @ contests.T
            pieces = all_pieces._replace(effect=effect, slope=slope)
            node = _Node(needs, pieces, np.arange(count), np.zeros(count, bool), nothing)
            yield node.take((effect < 0).any(axis=1) | (slope < 0).any(axis=1))

    def _affordable(self, node: _Node) -> _Node:
        """Without what cannot be paid for beside the cells that must move."""
        pieces, power = node.pieces, self._space.power
        paid = self._choices(node, np.zeros(len(node.needs)))
        room = np.maximum(self._room - paid.bound + paid.nets - paid.excess, 0) ** (1 / power)
        with np.errstate(all="ignore"):
            most = np.where(pieces.rate > 0, (room - pieces.price) / pieces.rate, np.inf)
        most = np.clip(
            np.where(pieces.whole, np.floor(most + 1e-9), most), pieces.least, pieces.most
        )
        is_open = (paid.excess <= self._room - paid.bound) | (node.forced & (paid.excess == 0))
        return replace(node, pieces=pieces._replace(most=most)).take(is_open)

    def _choices(self, node: _Node, prices: Floats) -> _Choices:
        pieces, power = node.pieces, self._space.power
        pull = pieces.slope @ prices
        # Along an endless piece, a pull that is mere rounding would have no limit.
        is_level = np.abs(pull) <= _ROUNDING * (np.abs(pieces.slope) @ prices)
        pull[is_level & (pieces.most == np.inf)] = 0
        amounts = np.where(pieces.rate + pull < 0, pieces.most, pieces.least)
        with np.errstate(all="ignore"):
            if power == 2:
                vertex = -(pull / (2 * pieces.rate) + pieces.price) / pieces.rate
                vertex = np.clip(
                    np.where(pieces.whole, vertex.round(), vertex), pieces.least, pieces.most
                )
                amounts = np.where(pieces.rate > 0, vertex, amounts)
            costs = (pieces.price + np.where(pieces.rate > 0, pieces.rate * amounts, 0)) ** power
            nets = costs + pieces.effect @ prices + pull * amounts
            is_first = np.diff(pieces.cell, prepend=-1) != 0
            best = np.minimum.reduceat(nets, starts := np.flatnonzero(is_first))
            best = np.where(node.forced[starts], best, np.minimum(best, 0))
            rounding = _ROUNDING * (np.abs(best).sum() + np.abs(node.needs) @ prices)
            bound = best.sum() - node.needs @ prices - rounding
            excess = np.nan_to_num(nets - best[is_first.cumsum() - 1], nan=0, posinf=np.inf)
        return _Choices(float(bound), amounts, nets, excess)

    def _priced(
        self, node: _Node, known: float
    ) -> tuple[_Choices, tuple[Ints, Floats, Floats] | None]:
        """The choices with the highest bound, and the program's points with their weights."""
        pieces, power = node.pieces, self._space.power
        scale = max(-node.needs.min(), 1e-100)
        with np.errstate(divide="ignore"):
            farthest = pieces.least + np.ceil(_VAST * scale / np.abs(pieces.slope).max(axis=1))
        top = choices = self._choices(node, np.zeros(len(node.needs)))
        at = np.flatnonzero(node.forced & (top.excess == 0))
        is_open = np.isin(node.points[0], node.place)
        amounts = np.append(pieces.least[at], node.points[1][is_open])
        at = np.append(at, np.searchsorted(node.place, node.points[0][is_open]))
        unit, solution, seen = known or self.ceiling, None, set[tuple[int, float]]()
        points: list[tuple[int, float]] = []
        for _ in range(_MOST_ROUNDS):
            amounts = np.clip(amounts, pieces.least[at], np.minimum(pieces.most, farthest)[at])
            new = sorted({*zip(at.tolist(), amounts.tolist(), strict=True)} - seen)
            if solution and not new:
                break
            seen.update(new)
            points += new
            at, amounts = (
                np.array([it[0] for it in points], int),
                np.array([it[1] for it in points]),
            )
            self.work += 1 + pieces.slope.size / _EFFECTS_PER_PROGRAM
            _, first, group = np.unique(pieces.cell[at], return_index=True, return_inverse=True)
            solved = self._master.solve(
                (pieces.price[at] + pieces.rate[at] * amounts) ** power / unit,
                (pieces.effect[at] + pieces.slope[at] * amounts[:, None]) / scale,
                node.needs / scale - _CLEARANCE,
                group,
                node.forced[at[first]],
            )
            if solved is None:
                break
            cost, solution = solved[0] * unit, (at, amounts, solved[1])
            choices = self._choices(node, solved[2] * unit / scale)
            top = choices if choices.bound > top.bound else top
            if top.bound > self._room or self._rounded_up(top.bound) >= cost * (1 - _SOLVED):
                break
            at = np.flatnonzero((choices.excess == 0) & (node.forced | (choices.nets < 0)))
            at = at[
                np.lexsort((choices.nets[at], ~node.forced[at]))[: _NEW_POINTS + node.forced.sum()]
            ]
            amounts, unit = choices.amounts[at], min(max(cost, 1e-100), self.ceiling)
        return top, solution

    def _consider(self, node: _Node, taken: Ints, amounts: Floats) -> None:
        pieces = node.pieces.take(taken)
        cost = float(((pieces.price + pieces.rate * amounts) ** self._space.power).sum())
        effects = pieces.effect.sum(axis=0) + amounts @ pieces.slope
        if cost < self.ceiling * (1 - _ROUNDING) and (effects < node.needs).all():
            self.ceiling, self.best = cost, (node.place[taken], amounts)
