"""Lists the options of each sample."""

from dataclasses import replace
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.committees.forests import restated
from stockade.attacks.solvers.committees.members import ForestMember, Member, WeightedWords
from stockade.attacks.solvers.committees.options import Norm, Options
from stockade.attacks.solvers.committees.partition import Fineness, Partition, keys_of
from stockade.attacks.solvers.committees.stairs import Stairs
from stockade.attacks.solvers.committees.words import StandIn, shortlist
from stockade.attacks.solvers.trees.pricing import state_prices
from stockade.threat.limits import STEP_TOLERANCE
from stockade.threat.space import Space

# What single precision may lose, relative to the terms of a margin.
_ROUNDING = 1e-6
_MOST_RISE, _VAST = 100.0, 1e9


class Lister:
    """Holds what the samples share: the partition, the words to add, and who shares a norm."""

    def __init__(
        self, members: list[Member], stairs: list[Stairs], space: Space, partition: Partition
    ) -> None:
        self._members, self._space, self._partition = members, space, partition
        self._linear = {at: it for at, it in enumerate(members) if not isinstance(it, ForestMember)}
        self._words, self._stand_ins = shortlist(members, space)
        self._in_forests = np.zeros(space.width, bool)
        for member in members:
            if isinstance(member, ForestMember):
                self._in_forests[member.layout.columns] = True
        self._lowest_edges = np.array([it.edges[0] for it in stairs])
        self._normed: list[tuple[WeightedWords, list[int]]] = []
        for at, member in enumerate(members):
            if isinstance(member, WeightedWords) and member.view.norm:
                if not any(member.has_norm_of(it) for it, _ in self._normed):
                    self._normed.append((member, []))
                next(its for it, its in self._normed if member.has_norm_of(it)).append(at)

    @np.errstate(all="ignore")
    def __call__(
        self,
        values: Any,
        margins: Floats,
        sizes: Floats,
        nudge: float,
        limit: float,
        fineness: Fineness,
    ) -> Options:
        """The options up to a price, of a sparse row at which the members have these margins.

        A `nudge`, relative to their sizes, decides how a member that lands on a step is taken.
        """
        space, count = self._space, len(self._members)
        own = values.indices[space.is_word(values.indices)] if self._linear else []
        words = np.union1d(own, self._words).astype(np.int64)
        columns = np.union1d(self._partition.columns, words)
        limits, sample = space.limits_of(columns), values[:, columns].toarray()[0]
        counted = limits.is_word & bool(self._linear)
        states = self._partition.states(
            columns, limits, sample, counted, limit ** (1 / space.power), fineness
        )
        home, price, value = state_prices(states, limits, sample, limit)

        kept = np.flatnonzero(np.isfinite(price))
        slot = states.first.searchsorted(kept, side="right") - 1
        price, value, is_home = price[kept], value[kept], kept == home[slot]
        candidates = np.array(
            [
                value,
                *self._ends(
                    columns[slot], sample[slot], states.least[kept], states.most[kept], value
                ),
            ]
        )
        candidates[:, is_home] = value[is_home]
        each = self._effects(np.tile(columns[slot], 3), candidates.ravel()).reshape(count, 3, -1)
        each -= each[:, 0, is_home][:, None, slot]
        floors, vast = each.min(axis=1), _VAST * (1 + sizes.max())
        each = np.clip(each, -vast, vast)
        # The value for evasions is the one that is best for the members together.
        best = np.where(np.abs(each).max(axis=0) < vast, each.sum(axis=0), np.inf).argmin(axis=0)
        chosen = candidates[best, np.arange(len(kept))]
        paid = space.prices_to(columns[slot], sample[slot], chosen) ** space.power
        best, is_other = np.where(paid < np.inf, best, 0), (best > 0) & (paid < np.inf)
        value, paid = np.where(is_other, chosen, value), np.where(is_other, paid, price)
        effects = each[:, best, np.arange(len(kept))]

        is_useful = is_home | (floors < 0).any(axis=0) | self._in_forests[columns[slot]]
        at = np.flatnonzero(is_useful | bool(self._normed))
        slot, keys = slot[at], keys_of(columns[slot[at]], states.least[kept[at]])
        first = slot.searchsorted(np.arange(len(columns) + 1))
        bias, base, norms, forests = margins.copy(), np.zeros(count), [], {}
        for member, sharing in self._normed:
            homes = member.mass(columns, sample)
            mass = member.mass(columns[slot], value[at]) - homes[slot]
            least = float(member.view.mass(member.idf[member.idf > 0].min(initial=1e3)))
            norms.append(Norm(np.array(sharing), homes.sum(), mass, least, member.view.length))
            base[sharing] = self._effects(columns, sample).sum(axis=1)[sharing]
            bias[sharing] -= base[sharing] / norms[-1].divisor(0.0)
        for place, it in enumerate(self._members):
            if isinstance(it, ForestMember):
                forests[place], bias[place] = (
                    restated(it.layout, columns, keys, first),
                    it.layout.bias,
                )
        options = Options(
            columns,
            sample,
            first,
            np.flatnonzero(is_home[at]),
            price[at],
            floors[:, at],
            value[at],
            paid[at],
            effects[:, at],
            bias + nudge * sizes,
            base,
            _ROUNDING * sizes,
            norms,
            forests,
        )
        for stand_in in self._stand_ins:
            options = self._with_stand_in(options, stand_in, limit)
        return self._capped(options)

    def _ends(
        self, columns: Ints, old: Floats, least: Floats, most: Floats, inside: Floats
    ) -> Floats:
        """The least and the most that can be set in each state. A word's has one count."""
        limits, ends = self._space.limits, np.array([inside, inside])
        at = np.flatnonzero(~self._space.is_word(columns) & (least < most))
        columns, largest = columns[at], self._space.table.largest[columns[at]]
        low = np.maximum(least[at], np.maximum(limits.low[columns], -largest))
        high = np.minimum(most[at], np.minimum(limits.high[columns], largest))
        origin, step = limits.origin(columns, old[at]), limits.step[columns]
        on_steps = [
            origin + np.ceil((low - origin) / step - STEP_TOLERANCE) * step,
            origin + np.floor((high - origin) / step + STEP_TOLERANCE) * step,
        ]
        for end, plain, stepped in zip(ends, (low, high), on_steps, strict=True):
            # A step that only rounding puts outside the state belongs to its neighbour.
            stepped = stepped + step * ((stepped < least[at]) * 1 - (stepped > most[at]))
            end[at] = np.clip(np.where(np.isfinite(stepped), stepped, plain), low, high)
        return ends

    def _effects(self, columns: Ints, values: Floats) -> Floats:
        effects = np.zeros((len(self._members), len(columns)))
        for at, member in self._linear.items():
            effects[at] = member.effect(columns, values)
        return np.clip(effects, -1e300, 1e300)

    def _with_stand_in(self, options: Options, stand_in: StandIn, limit: float) -> Options:
        """With a column for each norm's extremes of a stand-in's count. No evasion can use it."""
        times = np.arange(1, limit // stand_in.price + 1)
        times = np.append(0, np.tile(times, 2 if self._normed else 1))
        is_long = np.arange(len(times)) > len(times) // 2
        pulls, norms = stand_in.pull[:, None] * times, []
        for norm, (member, (at, *_)) in zip(options.norms, self._normed, strict=True):
            view, low, high = member.view, stand_in.least[at], stand_in.most[at]
            # The additions may be of one word or of as many.
            alike, apart = view.mass(view.frequency(times)), times
            mass = np.where(
                is_long,
                view.mass(high) * np.maximum(alike, apart),
                view.mass(low) * np.minimum(alike, apart),
            )
            norms.append(replace(norm, mass=np.append(norm.mass, mass)))
        return replace(
            options,
            first=np.append(options.first, options.first[-1] + len(times)),
            home=np.append(options.home, options.first[-1]),
            price=np.append(options.price, stand_in.price * times),
            floors=np.hstack([options.floors, pulls]),
            value=np.append(options.value, times),
            paid=np.append(options.paid, np.where(times > 0, np.inf, 0)),
            effects=np.hstack([options.effects, pulls]),
            norms=norms,
        )

    def _capped(self, options: Options) -> Options:
        """With floors of moderate size. No fall matters beyond one to a member's lowest step."""
        floors = np.minimum(options.floors - _ROUNDING * np.abs(options.floors), _MOST_RISE)
        rises = np.maximum.reduceat(floors, options.first[:-1], axis=1).sum(axis=1)
        enough = np.maximum(options.bias - self._lowest_edges, 0) + rises + 1
        floors = np.maximum(floors, -enough[:, None])
        for norm in options.norms:
            floors[norm.members] = options.floors[norm.members]
        return replace(options, floors=floors)
