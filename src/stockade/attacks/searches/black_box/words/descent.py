"""One text's search: a lazy greedy descent, and then exchanges that make it cheaper."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress

from stockade.attacks.problem import Problem
from stockade.attacks.searches.black_box.words.shortlists import Shortlist
from stockade.attacks.searches.rounds import Steps
from stockade.attacks.searches.scores import OutOfQueriesError, spaced
from stockade.attacks.searches.variants import CLEARLY
from stockade.threat.edits import Change, Edits
from stockade.threat.limits import TOLERANCE
from stockade.threat.text.kinds import TEXT_EDITS

# Changes of one occurrence or one disguise each, in the order in which they are made.
Plan = tuple[Change, ...]

# A step measures the changes that did best when last measured: so many at a time, so many times.
_WIDTH, _ROUNDS = 5, 3
# A text that needs so many different changes has used up the likely ones, so all are measured.
_MANY_CHANGES = 6
_REPEATED_WORDS = 3
_EXCHANGES, _WEAKEST = 4, 2
_MOST_VARIED = 4


class WordDescent:
    """Searches for a cheap evasion of one text, under the cost of any that is known.

    Each change has a merit: its fall in score for its price, when it was last measured. Merits
    shift slowly, so a step need measure only the few best again.
    """

    def __init__(self, problem: Problem, row: int, allowance: int, known_cost: float) -> None:
        self._problem, self.row, self.queries_left = problem, row, allowance
        self._limit = min(problem.budget * (1 + TOLERANCE), known_cost * (1 - TOLERANCE))
        self._scores: dict[Plan, float] = {(): spaced(problem, problem.scores[[row]])[0]}
        self._prices: dict[Change, float] = {}
        self._merits: dict[Change, float] = {}
        self._best: Plan = ()
        self._telling_kinds: set[int] = set()
        self._likeliest: set[Change] = set()
        self._guessed: set[Change] = set()
        self._is_at_limit = self._has_looked_again = False

    def search(self, shortlists: Sequence[Shortlist]) -> Steps[None]:
        with suppress(OutOfQueriesError):
            for shortlist in shortlists:
                yield from self._survey(shortlist)
            plan = yield from self._descend(())
            self._is_at_limit = not self._affordable(plan)
            while (yield from self._improve(self._best or plan)):
                pass

    @property
    def is_stuck(self) -> bool:
        """Whether it found no evasion, and stopped short of the most that it may spend."""
        return not (self._best or self._is_at_limit)

    def _survey(self, shortlist: Shortlist) -> Steps[None]:
        """Give each change a first merit. Those past a poor batch are taken to be no better."""
        prices, (changes, at_once, worthwhile) = self._problem.space.word_prices, shortlist
        self._prices |= {it: float(prices[it.kind, it.column]) for it in changes}
        merit, is_first = 0.0, True
        while changes := [it for it in changes if self._prices[it] <= self._limit]:
            batch, changes = changes[:at_once], changes[at_once:]
            yield from self._measure((), batch)
            if is_first and (variant := (yield from self._better_variant(batch))) is not None:
                batch, changes = (
                    [self._varied(it, variant) for it in its] for its in (batch, changes)
                )
                yield from self._measure((), batch)
            self._likeliest.update(batch if is_first else ())
            merit, is_first = max(map(self._merit, batch)), False
            if max(merit, 0) < worthwhile * max(self._merits.values()):
                break
        self._merits |= dict.fromkeys(changes, merit)
        self._guessed.update(changes)

    def _better_variant(self, measured: Sequence[Change]) -> Steps[int | None]:
        """Try the best change in every variant, since what suits most texts may not suit this."""
        change = max(measured, key=self._merit)
        if self._prices[change] > self._limit:
            return None
        variants = self._variants(change)
        yield from self._ask((it,) for it in variants)
        falls = {it: self._scores[()] - self._scores[it,] for it in variants}
        best = max(variants, key=falls.__getitem__)
        if max(falls.values()) - min(falls.values()) > CLEARLY * abs(falls[best]):
            self._telling_kinds.add(change.kind)
        return best.variant if falls[best] > max(2 * falls[change], 0) else None

    def _descend(self, plan: Plan, barred: Change | None = None) -> Steps[Plan]:
        """Take the best change until the text passes, or none that can be afforded helps."""
        while self._cost(plan) <= self._limit:
            if len(set(plan)) >= _MANY_CHANGES and self._guessed:
                unknown = [it for it in self._affordable(plan) if it in self._guessed]
                yield from self._measure(plan, unknown)
            waiting, measured = [it for it in self._affordable(plan) if it != barred], []
            while waiting and self._cost(plan) <= self._limit:
                batch, waiting = waiting[:_WIDTH], waiting[_WIDTH:]
                yield from self._measure(plan, batch)
                measured += batch
                merit = max(map(self._merit, measured))
                is_enough = len(measured) >= _WIDTH * _ROUNDS
                if merit > 0 and (is_enough or not waiting or merit >= self._merit(waiting[0])):
                    break
                # Only the first descent looks at every change before it gives up.
                if is_enough and (barred or self._best):
                    break
            if not measured or self._merit(best := max(measured, key=self._merit)) <= 0:
                break
            plan = (*plan, best)
        return plan

    def _improve(self, plan: Plan) -> Steps[bool]:
        """Look near a plan for an evasion that is cheaper than any so far. True if one is found."""
        before = self._limit
        if not plan or min(self._prices.values()) > before:
            return False
        starts = [*self._without_each(plan).values(), *self._repetitions()]
        yield from self._ask([*starts, plan])
        # With unequal prices, a dear change may make room for several cheap ones.
        near = [it for it in (*starts, plan) if self._cost(it) <= before]
        plan = min(near, key=self._scores.__getitem__)
        for _ in range(_EXCHANGES):
            if self._limit < before or (better := (yield from self._exchange(plan))) == plan:
                break
            plan = better
        return self._limit < before

    def _exchange(self, plan: Plan) -> Steps[Plan]:
        """A plan with a lower score that is no dearer than the limit; else the same plan."""
        before, shorter = self._limit, self._without_each(plan)
        if (filled := (yield from self._descend(plan))) != plan:
            return filled
        yield from self._ask(shorter.values())
        for weak in sorted(shorter, key=lambda it: self._scores[shorter[it]])[:_WEAKEST]:
            if not self._has_looked_again and len(plan) > 1:
                # A change that did little to the whole text may do much to what is left of it.
                self._has_looked_again, fitting = True, self._affordable(shorter[weak])
                yield from self._measure(
                    shorter[weak], [it for it in fitting if it in self._likeliest]
                )
            other = yield from self._descend(shorter[weak], barred=weak)
            if self._limit < before or self._is_lower(other, plan):
                return other
        # To an embedding, each spelling and each place of a word means something else.
        varied = [
            tuple(variant if it == change else it for it in plan)
            for change in (shorter if len(shorter) <= _MOST_VARIED else ())
            if change.kind in self._telling_kinds
            for variant in self._variants(change)
        ]
        yield from self._ask(varied)
        return min([plan, *varied], key=self._scores.__getitem__)

    def _is_lower(self, plan: Plan, other: Plan) -> bool:
        return sorted(plan) != sorted(other) and self._scores[plan] < self._scores[other]

    def _repetitions(self) -> list[Plan]:
        """One word as often as can be afforded. Under a norm that pays late, unseen by a step."""
        adds = [it for it in self._affordable(()) if TEXT_EDITS[it.kind].appends]
        most = len(self._scores)
        return [
            (it,) * int(min(self._limit / self._prices[it], most)) for it in adds[:_REPEATED_WORDS]
        ]

    def _affordable(self, plan: Plan) -> list[Change]:
        """The changes that can follow a plan within the limit, by falling merit."""
        room = self._limit - self._cost(plan)
        spent = {it.column for it in plan if not TEXT_EDITS[it.kind].appends}
        open_to_it = (
            it
            for it in self._merits
            if self._prices[it] <= room and (it.column not in spent or TEXT_EDITS[it.kind].appends)
        )
        return sorted(open_to_it, key=self._merit, reverse=True)

    def _variants(self, change: Change) -> list[Change]:
        return [self._varied(change, it) for it in range(TEXT_EDITS[change.kind].variants)]

    def _varied(self, change: Change, variant: int) -> Change:
        varied = change._replace(variant=variant)
        self._prices[varied] = self._prices[change]
        return varied

    @staticmethod
    def _without_each(plan: Plan) -> dict[Change, Plan]:
        return {change: plan[:at] + plan[at + 1 :] for at, change in enumerate(plan)}

    def _merit(self, change: Change) -> float:
        return self._merits[change]

    def _cost(self, plan: Plan) -> float:
        return sum(map(self._prices.__getitem__, plan))

    def _measure(self, plan: Plan, changes: Sequence[Change]) -> Steps[None]:
        yield from self._ask((*plan, it) for it in changes)
        self._guessed.difference_update(changes)
        for change in changes:
            fall = self._scores[plan] - self._scores[*plan, change]
            self._merits[change] = fall / self._prices[change]

    def _ask(self, plans: Iterable[Plan]) -> Steps[None]:
        """Have the plans scored, but none twice. One that passes lowers the limit to under it."""
        fresh = [it for it in dict.fromkeys(plans) if it not in self._scores]
        if asked := fresh[: self.queries_left]:
            self.queries_left -= len(asked)
            scores, passes = yield Edits.of([self.row] * len(asked), asked)
            self._scores.update(zip(asked, spaced(self._problem, scores).tolist(), strict=True))
            for plan in sorted(compress(asked, passes), key=self._scores.__getitem__):
                if self._cost(plan) <= self._limit:
                    self._best, self._limit = plan, self._cost(plan) * (1 - TOLERANCE)
        if len(asked) < len(fresh):
            raise OutOfQueriesError
