"""Lists the options of each sample."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.committees.forests import restated
from stockade.attacks.solvers.committees.members import ROUNDING, ForestMember, Member
from stockade.attacks.solvers.committees.options import ColumnStates
from stockade.attacks.solvers.committees.partition import Fineness, Partition, keys_of
from stockade.attacks.solvers.committees.stairs import Stairs
from stockade.attacks.solvers.committees.words import Words
from stockade.attacks.solvers.trees.pricing import state_prices
from stockade.threat.limits import STEP_TOLERANCE
from stockade.threat.space import Space

# Effects are cut off here, so that sums keep their digits. The second is relative to the margins.
_MOST_RISE, _VAST = 100.0, 1e9


class ScoredRow(NamedTuple):
    """A sparse row of `values`, with each member's margin and the size of its terms.

    The `nudge`, relative to that size, decides how a member that lands on a step is taken.
    """

    values: Any
    margins: Floats
    sizes: Floats
    nudge: float


class _Cells(NamedTuple):
    """Some states: their columns, the sample's values there, their ends, and a value inside."""

    columns: Ints
    old: Floats
    least: Floats
    most: Floats
    inside: Floats


class Lister:
    """Holds what the samples share: the members, the cuts of the columns, and the words to add."""

    def __init__(
        self, members: list[Member], stairs: list[Stairs], space: Space, partition: Partition
    ) -> None:
        self._space, self._partition, self._words = space, partition, Words(members, space)
        self._linear = {at: it for at, it in enumerate(members) if not isinstance(it, ForestMember)}
        self._layouts = {
            at: it.layout for at, it in enumerate(members) if isinstance(it, ForestMember)
        }
        self._in_forests = np.zeros(space.width, bool)
        for layout in self._layouts.values():
            self._in_forests[layout.columns] = True
        self._lowest_edges = np.array([it.edges[0] for it in stairs])

    @np.errstate(all="ignore")
    def __call__(self, sample: ScoredRow, limit: float, fineness: Fineness) -> ColumnStates:
        """The sample's options up to a price."""
        space, held = self._space, sample.values.indices
        words = np.append(self._words.listed, held[space.is_word(held) & bool(self._linear)])
        columns = np.union1d(self._partition.columns, words)
        old, limits = sample.values[:, columns].toarray()[0], space.limits_of(columns)
        states = self._partition.states(columns, old, limit ** (1 / space.power), fineness)
        home, price, inside = state_prices(states, limits, old, limit)

        kept = np.flatnonzero(np.isfinite(price))
        slot = states.first.searchsorted(kept, side="right") - 1
        price, is_home = price[kept], kept == home[slot]
        least, most = (np.where(is_home, old[slot], it[kept]) for it in (states.least, states.most))
        cells = _Cells(columns[slot], old[slot], least, most, inside[kept])
        at_home = self._effects(columns, old)
        floors, value, paid, effects = self._measured(cells, price, at_home[:, slot], sample)

        # A state that helps no member may still lengthen the norm.
        is_useful = is_home | (floors < 0).any(axis=0) | self._in_forests[cells.columns]
        at = np.flatnonzero(is_useful | self._words.has_norms)
        first = slot[at].searchsorted(np.arange(len(columns) + 1))
        keys = keys_of(cells.columns[at], states.least[kept[at]])
        norms = self._words.norms(columns, old, slot[at], value[at])
        bias, base = sample.margins.copy(), np.zeros(len(sample.margins))
        for norm in norms:
            base[norm.members] = at_home[norm.members].sum(axis=1)
            bias[norm.members] -= base[norm.members] / norm.divisor(0.0)
        bias[list(self._layouts)] = [it.bias for it in self._layouts.values()]
        options = ColumnStates(
            columns=columns,
            sample=old,
            first=first,
            home=np.flatnonzero(is_home[at]),
            price=price[at],
            floors=floors[:, at],
            value=value[at],
            paid=paid[at],
            effects=effects[:, at],
            bias=bias + sample.nudge * sample.sizes,
            base=base,
            slack=ROUNDING * sample.sizes,
            norms=norms,
            forests={k: restated(it, columns, keys, first) for k, it in self._layouts.items()},
            is_sized=bool(limits.is_sized.any()),
        )
        return self._capped(self._words.with_stand_ins(options, limit))

    def _measured(
        self, cells: _Cells, price: Floats, at_home: Floats, sample: ScoredRow
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Each state's floors; and its value that suits the members best, with price and effects.

        Every effect is monotone within a state, so it is least at an end.
        """
        space, values = self._space, np.array([cells.inside, *self._ends(cells)])
        each = self._effects(np.tile(cells.columns, len(values)), values.ravel())
        each = each.reshape(len(each), *values.shape) - at_home[:, None]
        floors, vast = each.min(axis=1), _VAST * (1 + sample.sizes.max())
        each, states = np.clip(each, -vast, vast), np.arange(len(price))
        best = np.where(np.abs(each).max(axis=0) < vast, each.sum(axis=0), np.inf).argmin(axis=0)
        paid = space.prices_to(cells.columns, cells.old, values[best, states]) ** space.power
        best[paid == np.inf] = 0
        return floors, values[best, states], np.where(best, paid, price), each[:, best, states]

    def _ends(self, cells: _Cells) -> Floats:
        """The least and the most that can be set in each state. A word's has one count."""
        limits, ends = self._space.limits, np.array([cells.inside, cells.inside])
        at = np.flatnonzero(~self._space.is_word(cells.columns) & (cells.least < cells.most))
        columns, old, least, most = (
            cells.columns[at],
            cells.old[at],
            cells.least[at],
            cells.most[at],
        )
        largest = self._space.table.largest[columns]
        low = np.maximum(least, np.maximum(limits.low[columns], -largest))
        high = np.minimum(most, np.minimum(limits.high[columns], largest))
        origin, step = limits.origin(columns, old), limits.step[columns]
        steps = [
            np.ceil((low - origin) / step - STEP_TOLERANCE),
            np.floor((high - origin) / step + STEP_TOLERANCE),
        ]
        stepped = origin + step * np.array(steps)
        # A step that only rounding puts outside the state belongs to its neighbour.
        stepped += step * ((stepped < least) * 1 - (stepped > most))
        ends[:, at] = np.clip(np.where(np.isfinite(stepped), stepped, [low, high]), low, high)
        return ends

    def _effects(self, columns: Ints, values: Floats) -> Floats:
        effects = np.zeros((len(self._lowest_edges), len(columns)))
        for at, member in self._linear.items():
            effects[at] = member.effect(columns, values)
        return np.clip(effects, -1e300, 1e300)

    def _capped(self, options: ColumnStates) -> ColumnStates:
        """With floors of moderate size. No fall matters beyond one to a member's lowest step."""
        floors = np.minimum(options.floors - ROUNDING * np.abs(options.floors), _MOST_RISE)
        rises = np.maximum.reduceat(floors, options.first[:-1], axis=1).sum(axis=1)
        enough = np.maximum(options.bias - self._lowest_edges, 0) + rises + 1
        floors = np.maximum(floors, -enough[:, None])
        for norm in options.norms:
            floors[norm.members] = options.floors[norm.members]
        return replace(options, floors=floors)
