"""One message's search. Each step yields the candidates that it wants scored."""

import math
from collections.abc import Iterator
from itertools import accumulate, takewhile

from stockade.attacks.searches.mail_filters.ranking import Ranking
from stockade.attacks.searches.rounds import Steps
from stockade.threat.edits import Change, Edits
from stockade.threat.limits import exceeds

# Changes, the most promising first. Each of its prefixes is a candidate.
Plan = list[Change]

_FEWEST_TO_MEASURE = 8
# Kept back from a measurement, to search the plan that it gives.
_FOR_BISECTION = 7


class WordSearch:
    """Spends the queries that are `left` on one message.

    `best` is the cheapest evasion so far, and `nearest` the failure with the lowest score.
    """

    def __init__(self, row: int, score: float, ranking: Ranking, budget: float, left: int) -> None:
        self.row, self.left = row, left
        self.best: Plan | None = None
        self.nearest: tuple[float, Plan] = score, []
        self._ranking, self._budget, self._cost = ranking, budget, math.inf
        self._answers: dict[frozenset[Change], tuple[float, bool]] = {frozenset(): (score, False)}

    def bisect(self, plan: Plan) -> Steps[None]:
        """Find the shortest prefix that passes, if the longest worth having does."""
        fails, passes = 0, len(self._affordable(plan))
        if not (yield from self._passes(plan[:passes])):
            return
        while passes - fails > 1:
            middle = (fails + passes) // 2
            if (yield from self._passes(plan[:middle])):
                passes = middle
            else:
                fails = middle

    def sweep(self, plan: Plan) -> Steps[None]:
        """Try every prefix that would be an improvement, as a word can also raise the score."""
        yield from self._ask(list(self._prefixes(plan)))

    def refine(self, additions: Plan) -> Steps[None]:
        """Reorder this message's changes by their measured effects, while that helps."""
        while (room := self.left - _FOR_BISECTION) >= _FEWEST_TO_MEASURE:
            base, before = self.nearest[1] if self.best is None else self.best[:-1], self._cost
            if self.best is not None and not base and self._ranking.price(self.best[0]) <= 1:
                return
            count = max(room // 2, _FEWEST_TO_MEASURE)
            others = _alternating(self._ranking.disguises(self.row), additions)
            changes = list(dict.fromkeys([*(self.best or base), *others]))[:count]
            yield from self.bisect((yield from self.by_effect(base, changes)))
            if self._cost == before:
                return

    def by_effect(self, base: Plan, changes: Plan) -> Steps[Plan]:
        """The changes, by how far each lowers the score of the message that `base` edits."""
        toggled = [
            [it for it in base if it != change] if change in base else [*base, change]
            for change in changes
        ]
        yield from self._ask([base, *toggled])
        scores = [self._answer(plan)[0] for plan in (base, *toggled)]
        if all(0 <= score <= 1 for score in scores if not math.isnan(score)):
            scores = [_log_odds(score) for score in scores]
        effects = {
            change: (score - scores[0]) * (1 if change in base else -1)
            for change, score in zip(changes, scores[1:], strict=True)
            if not math.isnan(score - scores[0])
        }
        return sorted(changes, key=lambda it: -effects.get(it, 0) / self._ranking.price(it))

    def _prefixes(self, plan: Plan) -> Iterator[Plan]:
        """The prefixes from coarse to fine, so that a sweep which is cut short spans them."""
        lengths = range(len(self._affordable(plan)), 0, -1)
        return (plan[:length] for length in sorted(lengths, key=lambda it: -(it & -it)))

    def _affordable(self, plan: Plan) -> list[float]:
        """The cost of each prefix that is within the budget and cheaper than the best evasion."""
        costs = accumulate(map(self._ranking.price, plan))
        return list(takewhile(lambda it: it < self._cost and not exceeds(it, self._budget), costs))

    def _passes(self, plan: Plan) -> Steps[bool]:
        yield from self._ask([plan])
        return self._answer(plan)[1]

    def _answer(self, plan: Plan) -> tuple[float, bool]:
        return self._answers.get(frozenset(plan), (math.nan, False))

    def _ask(self, plans: list[Plan]) -> Steps[None]:
        """Have these plans scored, but none twice, and none once the queries are spent."""
        plans = [plan for plan in plans if frozenset(plan) not in self._answers][: self.left]
        if not plans:
            return
        self.left -= len(plans)
        scores, verdicts = yield Edits.of([self.row] * len(plans), plans)
        for plan, score, passes in zip(plans, scores.tolist(), verdicts.tolist(), strict=True):
            self._answers[frozenset(plan)] = score, passes
            cost = sum(map(self._ranking.price, plan))
            if exceeds(cost, self._budget):
                continue
            if passes and cost < self._cost:
                self.best, self._cost = plan, cost
            elif not passes and score < self.nearest[0]:
                self.nearest = score, plan


def _alternating(first: Plan, second: Plan) -> Plan:
    shared = min(len(first), len(second))
    pairs = zip(first, second, strict=False)
    return [*(change for pair in pairs for change in pair), *first[shared:], *second[shared:]]


def _log_odds(probability: float) -> float:
    """The log-odds, since Bayesian filters squeeze a word's effect near 0 and 1."""
    return math.log((probability + 1e-16) / (1 - probability + 1e-16))
