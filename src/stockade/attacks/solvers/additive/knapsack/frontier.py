"""The dynamic program over the choices that lie within a gap of the relaxation's floor."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, ParallelArrays, least_of_each, places, spread
from stockade.attacks.solvers.additive.knapsack.choices import (
    COST,
    EXCESS,
    GAIN,
    KEY,
    LEAST_GAIN,
    MOST_GAIN,
    STAY,
    Choices,
)
from stockade.attacks.solvers.additive.knapsack.relaxation import Lagrangian
from stockade.attacks.solvers.additive.knapsack.slides import Slides

_STATES_AT_ONCE = 50_000
_SETS_AT_ONCE = 16
# What one slot and one set of slides count for, in states.
_OVERHEAD = 300
# The last choice, which adds nothing: that of a row whose turn has not come.
_WAIT = -1


@dataclass(frozen=True)
class Found:
    """By row: the least `cost`, the gap that was `examined` in full, and the states spent.

    `amounts` are by move, and a relaxed move may take part of a step.
    """

    cost: Floats
    amounts: Floats
    examined: Floats
    work: Ints


@dataclass(frozen=True)
class _States(ParallelArrays):
    """Partial solutions, sorted by row: the totals of the choices that they `picked`."""

    row: Ints
    totals: Floats
    picked: Ints


def search_within(relaxation: Lagrangian, gaps: Floats, listed: Ints) -> Found:
    """Find each row's cheapest solution within its gap of the floor."""
    frontier = _Frontier(relaxation, Choices.within(relaxation, gaps, listed), gaps)
    for states in frontier.completed(frontier.start):
        frontier.finish(states)
    return frontier.found


class _Frontier:
    """Decides one slot of every row in each turn. A row with fewer open slots starts later."""

    def __init__(self, relaxation: Lagrangian, choices: Choices, gaps: Floats) -> None:
        self._relaxation, self._choices, self._gaps = relaxation, choices, gaps
        rows, row_of_slot = len(gaps), relaxation.row_of_slot
        counts = np.bincount(choices.slot, minlength=len(row_of_slot))
        firsts = np.cumsum(counts) - counts
        self._adds = np.vstack([choices.adds, np.zeros_like(choices.adds[:1])])

        forced, forced_row = firsts[counts == 1], row_of_slot[counts == 1]
        totals = np.column_stack([np.bincount(forced_row, it, rows) for it in self._adds[forced].T])
        present = np.flatnonzero(np.bincount(row_of_slot))
        self.start = _States(
            present, totals[present].astype(float), np.empty((len(present), 0), np.int64)
        )
        is_move = choices.move[forced] != STAY
        self._forced, self._forced_row = forced[is_move], forced_row[is_move]

        slots = np.flatnonzero(counts > 1)
        slots = slots[np.lexsort((counts[slots], row_of_slot[slots]))]
        row = row_of_slot[slots]
        open_slots = np.bincount(row, minlength=rows)
        self._turns = int(open_slots.max())
        turn = self._turns - open_slots[row] + places(row)

        def by_turn(of_slots: Any, otherwise: float) -> Any:
            table = np.full((self._turns + 1, rows), otherwise)
            table[turn, row] = of_slots[slots]
            return table

        self._first, self._count = by_turn(firsts, _WAIT), by_turn(counts, 1)
        self._least_ahead, self._most_ahead = (
            np.cumsum(by_turn(end.reduceat(self._adds[:-1, gain], firsts), 0.0)[::-1], 0)[::-1]
            for end, gain in ((np.minimum, LEAST_GAIN), (np.maximum, MOST_GAIN))
        )
        amounts, work = np.zeros(len(relaxation.moves)), _OVERHEAD * (1 + open_slots)
        self.found = Found(np.full(rows, np.inf), amounts, gaps.copy(), work)

    def completed(self, states: _States) -> Iterator[_States]:
        """Take all the turns left, with the rows in parts where their states would be too many."""
        while len(states.row) and (turn := states.picked.shape[1]) < self._turns:
            first, last = states.row[[0, -1]]
            if first < last and self._count[turn, states.row].sum() > 2 * _STATES_AT_ONCE:
                is_early = states.row <= (first + last) // 2
                yield from self.completed(states.take(is_early))
                states = states.take(~is_early)
            else:
                states = self._after(turn, states)
        if len(states.row):
            yield states

    def _after(self, turn: int, states: _States) -> _States:
        """Every choice after every state, where that can still be the cheapest."""
        parent, nth = spread(self._count[turn, states.row])
        row = states.row[parent]
        choice, need = self._first[turn, row] + nth, self._relaxation.need[row]
        totals = states.totals[parent] + self._adds[choice]
        np.add.at(self.found.work, row[choice != _WAIT], 1)

        waste = np.maximum(totals[:, LEAST_GAIN] + self._least_ahead[turn + 1, row] - need, 0)
        excess = totals[:, EXCESS] + self._relaxation.rate[row] * waste
        reaches = totals[:, MOST_GAIN] + self._most_ahead[turn + 1, row] >= need * (1 - 1e-9)
        alive = np.flatnonzero((reaches & (excess <= self._gaps[row])) | (choice == _WAIT))
        alive = alive[_undominated(row[alive], totals[alive])]
        if turn + 1 < self._turns:
            alive = alive[self._have_room(turn + 1, row[alive], excess[alive])]
        picked = np.column_stack([states.picked[parent[alive]], choice[alive]])
        return _States(row[alive], totals[alive], picked)

    def _have_room(self, turn: int, row: Ints, excess: Floats) -> Bools:
        """Which states may take the turn. What is dropped narrows the gap that was examined."""
        room = np.maximum(_STATES_AT_ONCE // self._count[turn, row], 1)
        if not (fits := places(row) < room).all():
            fits[np.lexsort((excess, row))] = fits.copy()
            np.minimum.at(self.found.examined, row[~fits], excess[~fits])
        return np.asarray(fits)

    def finish(self, states: _States) -> None:
        """Let each state's slides make up what it lacks. The most promising sets go first."""
        which_set = _runs(states.row, states.totals[:, KEY])
        leaders = least_of_each(which_set, states.totals[:, EXCESS])
        row, excess = states.row[leaders], states.totals[leaders, EXCESS]
        np.add.at(self.found.work, row, _OVERHEAD)
        rank = np.empty(len(row), np.int64)
        rank[np.lexsort((excess, row))] = places(row)
        least_cost, done = self._relaxation.floor[row] + excess, 0
        while True:
            until = done + min(done + 1, _SETS_AT_ONCE)
            is_tried = (done <= rank) & (rank < until) & (least_cost < self.found.cost[row])
            if not is_tried.any():
                return
            self._keep_cheapest(states.take(is_tried[which_set]))
            done = until

    def _keep_cheapest(self, states: _States) -> None:
        which_set, found = _runs(states.row, states.totals[:, KEY]), self.found
        slides, _ = self._slides_of(states.take(places(which_set) == 0))
        lacking = self._relaxation.need[states.row] - states.totals[:, GAIN]
        costs = states.totals[:, COST] + slides.cost(which_set, lacking)
        best = least_of_each(states.row, costs, lacking)
        best = best[costs[best] < found.cost[states.row[best]]]
        winners = states.take(best)
        found.cost[winners.row] = costs[best]
        found.amounts[np.isin(self._relaxation.moves.row, winners.row)] = 0
        _, taken = self._taken_by(winners)
        found.amounts[self._choices.move[taken]] = self._choices.amount[taken]
        slides, moves = self._slides_of(winners)
        found.amounts[moves] = slides.amounts(lacking[best])

    def _taken_by(self, states: _States) -> tuple[Ints, Ints]:
        """The states' choices that move, each after its state's position."""
        start, end = (np.searchsorted(self._forced_row, states.row + it) for it in (0, 1))
        owner, nth = spread(end - start)
        picker, turn = np.nonzero(
            (states.picked != _WAIT) & (self._choices.move[states.picked] != STAY)
        )
        owners = np.concatenate([owner, picker])
        taken = np.concatenate([self._forced[start[owner] + nth], states.picked[picker, turn]])
        order = np.argsort(owners, kind="stable")
        return owners[order], taken[order]

    def _slides_of(self, states: _States) -> tuple[Slides, Ints]:
        """A set of slides for each state, and which moves they are."""
        owner, taken = self._taken_by(states)
        slides = np.isnan(self._choices.amount[taken])
        moves, power = self._choices.move[taken[slides]], self._relaxation.power
        return Slides(
            self._choices.slides.take(moves), owner[slides], len(states.row), power
        ), moves


def _undominated(row: Ints, totals: Floats) -> Ints:
    """States for which no other with the same slides gains as much for as little, sorted."""
    # Sums of the same prices in another order must count as equal.
    mantissa, exponent = np.frexp(totals[:, COST])
    cost = np.ldexp(np.round(mantissa, 13), exponent)
    order = np.lexsort((-totals[:, GAIN], cost, totals[:, KEY], row))
    # Complex numbers compare by their real part first, so each set starts its own records.
    standing = _runs(row[order], totals[order, KEY]) + 1j * totals[order, GAIN]
    return np.asarray(order[standing > np.maximum.accumulate(np.append(-1, standing))[:-1]])


def _runs(row: Ints, key: Floats) -> Ints:
    """Number the runs of states with the same row and slides."""
    return np.cumsum((np.diff(row, prepend=row[:1]) != 0) | (np.diff(key, prepend=key[:1]) != 0))
