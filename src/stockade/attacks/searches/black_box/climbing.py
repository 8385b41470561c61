"""One sample's search for a cheap evasion, by asking for scores."""

from collections.abc import Generator, Iterable, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.problem import Problem
from stockade.attacks.searches.black_box.options import Options
from stockade.attacks.searches.scores import OutOfQueriesError, spaced
from stockade.threat.edits import ACT, SET, Edits
from stockade.threat.limits import TOLERANCE
from stockade.threat.text.kinds import appending_kinds

_RESCORED = 40
_COMBINATIONS, _COMBINATIONS_UNDER_RULES = 600, 1500
_RANDOM_TRIES = 300
_WANDERINGS = 24
_PATIENCE = 20
_SHORTENINGS = np.array([0.25, 0.5, 0.75, 0.88, 0.95, 0.99, 0.999])
_SHORTENING_ROUNDS = 8
_SINGLES_SHORTENED = 4

# A candidate is a tuple of positions among the sample's options.
Candidate = tuple[int, ...]
Item = TypeVar("Item")
# A climb yields candidates. It is sent their scores and whether they pass; under rules, `Outcomes`.
Steps = Generator[Edits, tuple[Any, ...], Item]


class Climber:
    """Climbs down the score from one sample. Costs are sums of prices to the norm's power.

    Under rules, a candidate stands for its best repair, and what is `_paid` for that may differ
    from the cost of its own changes.
    """

    def __init__(self, problem: Problem, options: Options, allowance: int) -> None:
        self._problem, self._space, self._left = problem, problem.space, allowance
        self._row, self._imitations = options.row, options.imitations
        self._columns, self._old, self._values, self._kinds = options.changes
        self._prices: list[float] = []
        self._slots: list[int] = []
        self._describe_new_options()
        self._singles = range(options.singles)
        self._known, self._variants = options.known, options.variants
        self._limit = problem.budget**self._space.power * (1 + TOLERANCE)
        self._best: Candidate = ()
        self._best_cost = np.inf
        self._scores: dict[Candidate, float] = {
            (): spaced(problem, problem.scores[[options.row]])[0]
        }
        self._passing: set[Candidate] = set()
        self._repair_costs: dict[Candidate, float] = {}

    def search(self) -> Steps[None]:
        try:
            yield from self._try([self._known, *((option,) for option in self._singles)])
            ranked = self._ranked((), self._singles)
            yield from self._climb(ranked)
            if self._best:
                yield from self._shrink(self._best)
            if self._space.rules:
                yield from self._shorten_singles()
            if self._best_cost > 2 * min(self._prices, default=np.inf):
                yield from self._start_from_afar(ranked)
            while self._few_combinations(ranked) and (yield from self._combine(ranked)):
                yield from self._shrink(self._best)
            if self._best and len(set(self._scores.values())) <= 2:
                yield from self._wander(ranked)
        except OutOfQueriesError:
            return

    def _climb(self, ranked: list[int]) -> Steps[None]:
        """Search greedily: stack the best changes as if their gains added, keep a few, repeat."""
        base: Candidate = ()
        promising, visited = ranked, set()
        while self._helps(base, promising[:1]):
            piles = self._piles(base, promising)
            if not piles:
                return
            yield from self._try(_thinned(piles))
            needed = next((n for n, pile in enumerate(piles) if pile in self._passing), len(piles))
            base = piles[needed // 5]
            # Gains measured elsewhere can lead in a circle, and known scores cost no queries.
            if base in self._passing or frozenset(base) in visited:
                return
            visited.add(frozenset(base))
            pool = [option for option in promising[:_RESCORED] if self._affords(base, option)]
            yield from self._try([base, *(self._with(base, option) for option in pool)])
            promising = self._ranked(base, pool) + promising[_RESCORED:]
            if not self._helps(base, promising[:1]) and not self._best:
                pool = [option for option in ranked if self._affords(base, option)]
                yield from self._try(self._with(base, option) for option in pool)
                promising = self._ranked(base, pool)

    def _piles(self, base: Candidate, ranked: list[int]) -> list[Candidate]:
        """`base` with the best change, the best two and so on, while that could be a record."""
        piles, pile = [], base
        gains = {self._slots[option]: 0.0 for option in base}
        for option in ranked:
            gain = self._gain(base, option)
            if gain > gains.get(self._slots[option], 0.0) and self._affords(pile, option):
                pile, gains[self._slots[option]] = self._with(pile, option), gain
                piles.append(pile)
        return piles

    def _shorten_singles(self) -> Steps[None]:
        """Shorten the single changes that pass. Their gains mislead where repairs differ."""
        passing = sorted((it for it in self._passing if len(it) == 1), key=self._paid, reverse=True)
        by_column = {self._slots[single[0]]: single for single in passing}
        for single in sorted(by_column.values(), key=self._paid)[:_SINGLES_SHORTENED]:
            yield from self._shrink(single)

    def _start_from_afar(self, ranked: list[int]) -> Steps[None]:
        """Take any candidate that passes, however dear, and shrink it. For flat scores."""
        everything = tuple({self._slots[option]: option for option in ranked[::-1]}.values())[::-1]
        starts = [*self._imitations, everything]
        yield from self._try(starts)
        if not self._passing and ranked:
            random = np.random.default_rng([self._problem.seed, self._row])
            sizes = np.geomspace(2, len(ranked) + 1, _RANDOM_TRIES).astype(int)
            drawn = (random.permutation(ranked)[:size].tolist() for size in sizes)
            starts = [tuple({self._slots[option]: option for option in d}.values()) for d in drawn]
            yield from self._try(starts)
        passing = sorted((start for start in starts if start in self._passing), key=self._paid)
        for start in passing[:2]:
            yield from self._shrink(start)

    def _wander(self, options: list[int]) -> Steps[None]:
        """Shrink random candidates while that pays. For models that give only verdicts."""
        random = np.random.default_rng([self._problem.seed, self._row, 1])
        least, idle = min(self._prices[option] for option in options or self._best), 0
        # Every single change has been tried, so under l0 two changes are as good as it gets.
        enough = 2 * least if self._space.limits.norm == "l0" else 0
        while self._best_cost > enough and idle < _PATIENCE * self._problem.effort:
            before, starts = self._best_cost, []
            for size in np.geomspace(2, len(options) + 2, _WANDERINGS).astype(int):
                kept = [option for option in self._best if random.random() < 0.6]
                drawn = [*random.permutation(options)[:size].tolist(), *kept]
                starts.append(tuple({self._slots[option]: option for option in drawn}.values()))
            yield from self._try(starts)
            if self._passing.intersection(starts):
                yield from self._shrink(self._cheapest(starts))
            idle = 0 if self._best_cost < before else idle + 1

    def _shrink(self, candidate: Candidate) -> Steps[None]:
        """Drop the changes that a passing candidate can do without, then shorten the rest."""
        while len(candidate) > 1:
            shorter = _thinned([candidate[:length] for length in range(1, len(candidate))])
            yield from self._try(shorter)
            candidate = self._cheapest([candidate, *shorter])
            without = [candidate[:at] + candidate[at + 1 :] for at in range(len(candidate))]
            yield from self._try(without)
            spare = [at for at, rest in enumerate(without) if rest in self._passing]
            if not spare:
                break
            spare.sort(
                key=lambda at: (self._scores[without[at]], -self._prices[candidate[at]], -at)
            )
            counts = _thinned(range(1, len(spare) + 1))
            shorter = [tuple(np.delete(candidate, spare[:count]).tolist()) for count in counts]
            yield from self._try(shorter)
            # A repair of fewer changes may cost more.
            previous, candidate = candidate, self._cheapest([*shorter, candidate])
            if candidate == previous:
                break
        if self._space.limits.norm != "l0" or ACT in self._kinds[list(candidate)]:
            yield from self._shorten(candidate)

    def _shorten(self, candidate: Candidate) -> Steps[None]:
        kinds = (ACT,) if self._space.limits.norm == "l0" else (ACT, SET)
        for _ in range(_SHORTENING_ROUNDS):
            sized = [option for option in candidate if self._kinds[option] in kinds]
            which = np.repeat(np.array(sized, dtype=np.int64), len(_SHORTENINGS))
            old = self._old[which]
            wanted = old + np.tile(_SHORTENINGS, len(sized)) * (self._values[which] - old)
            wanted = np.where(np.isnan(wanted), self._values[which], wanted)
            nearer = self._add_options(which, wanted).reshape(len(sized), len(_SHORTENINGS))
            groups = [[option] for option in nearer.ravel().tolist()] if len(sized) <= 12 else []
            variants = [self._with(candidate, *group) for group in groups + nearer.T.tolist()]
            variants = [v for v in variants if self._cost(v) < self._cost(candidate)]
            yield from self._try(variants)
            previous, candidate = candidate, self._cheapest([candidate, *variants])
            if candidate == previous:
                return

    def _few_combinations(self, ranked: list[int]) -> bool:
        """Whether a few hundred tries cover a useful share of what could still be cheaper."""
        return len(self._best) <= 4 or len(ranked) <= _RESCORED

    def _combine(self, ranked: list[int]) -> Steps[bool]:
        """Try every cheaper combination of the most promising changes. True if one passes."""
        before = self._best_cost
        combinations: list[Candidate] = [()]
        most = _COMBINATIONS_UNDER_RULES if self._space.rules else _COMBINATIONS
        repeatable = [o for o in ranked[:3] if self._slots[o] < 0]
        options = ranked + repeatable * 3
        least = min(map(self._prices.__getitem__, options), default=0.0)
        # Most combinations soon cost too much to take even the cheapest option.
        growing = combinations.copy()
        for option in options:
            new = [self._with(c, option) for c in growing if self._affords(c, option, False)]
            combinations += new
            growing += [c for c in new if self._is_record(self._cost(c) + least)]
            if len(combinations) > most:
                break
        yield from self._try(combinations[:most])
        return bool(self._best_cost < before)

    def _try(self, candidates: Iterable[Candidate]) -> Steps[None]:
        fresh = [c for c in dict.fromkeys(candidates) if c not in self._scores]
        asked = fresh[: max(self._left, 0)]
        if asked:
            scores, passes, *of_repairs = yield self._edits(asked)
            self._left -= int(of_repairs[1].sum()) if of_repairs else len(asked)
            if of_repairs:
                costs = (of_repairs[0] ** self._space.power).tolist()
                self._repair_costs.update(zip(asked, costs, strict=True))
            self._scores.update(zip(asked, spaced(self._problem, scores).tolist(), strict=True))
            passing = [asked[at] for at in np.flatnonzero(passes)]
            self._passing.update(passing)
            if passing and self._paid(cheapest := self._cheapest(passing)) < self._best_cost:
                self._best, self._best_cost = cheapest, self._paid(cheapest)
        if len(asked) < len(fresh):
            raise OutOfQueriesError

    def _edits(self, candidates: list[Candidate]) -> Edits:
        owners, _ = spread(np.fromiter(map(len, candidates), np.int64))
        options = np.fromiter(chain.from_iterable(candidates), np.int64)
        rows, kinds = np.full(len(candidates), self._row), self._kinds[options]
        columns, values, limits = self._columns[options], self._values[options], self._space.limits
        edits = Edits(rows, owners, columns, values, kinds, self._variants[kinds])
        if not len(self._space.action_prices):
            return edits
        # Where actions have moved a column, a change that is priced by its length keeps that.
        old, start = self._old[options], self._space.replaced_by(edits)
        at = np.flatnonzero((kinds == SET) & (abs(start - old) > 0))
        wanted = values[at] + (start - old)[at] * limits.is_sized[columns[at]]
        values[at] = limits.nearest(columns[at], start[at], wanted)
        return edits

    def _ranked(self, base: Candidate, options: Iterable[int]) -> list[int]:
        def merit(option: int) -> float:
            extra = self._paid(self._with(base, option)) - self._paid(base)
            return self._gain(base, option) / max(extra, 1e-12)

        return sorted(options, key=merit, reverse=True)

    def _gain(self, base: Candidate, option: int) -> float:
        """The fall in score, from `base` if that was tried, else from the unchanged sample."""
        if (changed := self._with(base, option)) in self._scores:
            return self._scores[base] - self._scores[changed]
        return self._scores[()] - self._scores[option,]

    def _helps(self, base: Candidate, options: list[int]) -> bool:
        return any(self._gain(base, option) > 0 for option in options)

    def _with(self, candidate: Candidate, *options: int) -> Candidate:
        """The candidate with these options, in place of any others in their slots."""
        taken = {self._slots[option] for option in options if self._slots[option] >= 0}
        return (*(kept for kept in candidate if self._slots[kept] not in taken), *options)

    def _affords(self, candidate: Candidate, option: int, replacing: bool = True) -> bool:
        slot = self._slots[option]
        held = [kept for kept in candidate if self._slots[kept] == slot >= 0]
        cost = self._cost(candidate) - self._cost(held) + self._prices[option]
        return self._is_record(cost) and not (held and (held == [option] or not replacing))

    def _is_record(self, cost: float) -> bool:
        return bool(cost <= self._limit and cost < self._best_cost * (1 - TOLERANCE))

    def _cost(self, candidate: Iterable[int]) -> float:
        return sum(map(self._prices.__getitem__, candidate))

    def _paid(self, candidate: Candidate) -> float:
        """The cost of its repair, if it was tried and has one."""
        cost = self._repair_costs.get(candidate, np.inf)
        return cost if cost < np.inf else self._cost(candidate)

    def _cheapest(self, candidates: Iterable[Candidate]) -> Candidate:
        return min((c for c in candidates if c in self._passing), key=self._paid)

    def _add_options(self, like: Ints, wanted: Floats) -> Ints:
        """Options like these, with the allowed values nearest to those wanted."""
        first, columns, old = len(self._columns), self._columns[like], self._old[like]
        cell, values = self._kinds[like] == SET, np.floor(wanted).clip(1)
        values[cell] = self._space.limits.nearest(columns[cell], old[cell], wanted[cell])
        self._columns = np.append(self._columns, columns)
        self._kinds = np.append(self._kinds, self._kinds[like])
        self._old, self._values = np.append(self._old, old), np.append(self._values, values)
        self._describe_new_options()
        return np.arange(first, len(self._columns))

    def _describe_new_options(self) -> None:
        """Price new options and give them slots. A slot holds one, unless it is negative."""
        new = slice(len(self._prices), None)
        columns, kinds = self._columns[new], self._kinds[new]
        prices = self._space.prices(columns, self._old[new], self._values[new], kinds)
        self._prices += (prices**self._space.power).tolist()
        adds = np.isin(kinds, appending_kinds())
        slots = np.where(adds, -1 - columns, columns + (kinds == ACT) * self._space.width)
        self._slots += slots.tolist()


def _thinned(items: Sequence[Item]) -> list[Item]:
    """All of the first few, and then ever fewer, up to the last."""
    picked = np.geomspace(1, max(len(items), 1), 24).round().astype(int) - 1
    return [items[at] for at in sorted({*range(8), *picked.tolist()}) if at < len(items)]
