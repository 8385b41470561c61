"""One message at a time, cut down to the words that matter to a bound or a search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.detectors.views.passages import PassageView
from stockade.threat.edits import Change
from stockade.threat.limits import exceeds
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD, DISGUISE
from stockade.threat.text.rewording import Rewording

# Added words lose their worth once they have split a passage, so they are also tried less readily.
_FAVOURS = (0.5, 1.0, 0.01)
# Pruning may bring a search back within the budget.
_OVERSHOOT = 1.5
_MOST_CHANGES = 1000
_SPARE_WORDS = 30
# In a text of up to so many words, it matters just where a word is added.
_SHORT = 40


@dataclass(frozen=True)
class LinearMargin:
    """Another model's margin: what each word of the lexicon adds to it, once or at each use."""

    weights: Floats
    counts_repeats: bool

    def gains(self, words: Ints, counts: Ints) -> Floats:
        """How far adding each word lowers it, and disguising it, in a text with these counts."""
        weights = self.weights[words]
        if self.counts_repeats:
            return np.array([-weights, weights * counts])
        return np.array([-weights * (counts == 0), weights * (counts > 0)])


class PassageAttack:
    """Bounds and searches the changes of single texts, for a passage model and `others`."""

    def __init__(
        self, view: PassageView, space: Space, budget: float, others: Sequence[LinearMargin] = ()
    ) -> None:
        self._view, self._others, self._budget = view, others, budget
        self._first = space.first_word[view.column]
        self._adds = space.text_edits[view.column][ADD]
        self._prices = space.word_prices[[ADD, DISGUISE], self._first :]
        self._most = int(min(_OVERSHOOT * budget / self._prices.min(), _MOST_CHANGES)) + 2
        self._marks, own = np.zeros(len(view.weights), np.int64), view.weights[: len(view.lexicon)]
        self._adding_price = space.word_price(view.column, ADD)
        addable = np.flatnonzero(np.isfinite(self._prices[0]) & (own <= 0))
        self._by_weight = addable[np.argsort(own[addable], kind="stable")]

        # The best words for each model, with ties broken for all together; and those for all.
        weights = [own, *(it.weights for it in others)]
        each = [it[addable] / (np.abs(it).max() or 1) for it in weights]
        together = np.sum(each, axis=0)
        orders = [np.lexsort((together, it)) for it in (*each, together)]
        self._pool = addable[np.unique([it[: self._most + _SPARE_WORDS] for it in orders])]

    def bound(self, text: str, room: float) -> float:
        """A cost under which some passage still weighs more than `room`."""
        from stockade.attacks.solvers.passages.bounds import least_cost
        from stockade.models.passage.pairs import terms_of

        view = self._view
        words = view.lexicon.positions(text)
        # The text's own words are no use to add, so as many more are listed.
        listed = self._by_weight[: self._most + len(words)]
        known, numbers = self._renumbered(words, listed)
        terms, weights = terms_of(words, view.pairs, len(view.lexicon)), view.weights
        prices = self._prices_of(known, words), self._adding_price
        bound = least_cost(numbers, terms, known, weights, self._marks, *prices, room)
        is_cut = len(listed) < len(self._by_weight) and room >= 0
        return min(bound, (self._most + 1) * self._adding_price) if is_cut else bound

    def cheapest(
        self, text: str, room: float, needs: Sequence[float], bound: float
    ) -> list[Change] | None:
        """Changes within the budget that leave no passage over `room`, and meet the others' needs.

        The search ends once they cost no more than `bound`.
        """
        best, least = None, np.inf
        for changes, prices, is_enough in self._searches(text, room, needs, prunes=True):
            if is_enough and prices.sum() < least:
                best, least = changes, prices.sum()
            if not exceeds(least, bound):
                break
        return None if exceeds(least, self._budget) else best

    def descent(self, text: str) -> tuple[list[Change], Floats]:
        """Changes in the order in which they lower the score most, and their running cost."""
        changes, prices, _ = next(self._searches(text, 0.0, (), prunes=False))
        return changes, np.cumsum(prices)

    def _searches(
        self, text: str, room: float, needs: Sequence[float], prunes: bool
    ) -> Iterator[tuple[list[Change], Floats, bool]]:
        from stockade.attacks.solvers.passages.search import DISGUISED, greedy_changes

        words = self._view.lexicon.positions(text)
        known, numbers = self._renumbered(words, self._pool)
        counts = np.bincount(numbers[numbers >= 0], minlength=len(known))
        gains = np.array([it.gains(known, counts) for it in self._others]).reshape(
            -1, 2, len(known)
        )
        prices = self._prices_of(known, words)
        prices[0, self._view.weights[known] > 0] = np.inf
        gaps, variants = np.unique(self._gaps(text), return_index=True)
        model = self._view.weights, self._view.pairs, self._marks
        fixed = numbers, gaps, known, *model, prices, room, gains, np.array(needs, float)
        for favour in _FAVOURS:
            found, is_enough = greedy_changes(*fixed, favour, self._most, prunes)
            changes = [
                Change(column, 1, DISGUISE)
                if gap == DISGUISED
                else Change(column, 1, ADD, variants[gap])
                for column, gap in zip(self._first + known[found[:, 0]], found[:, 1], strict=True)
            ]
            yield changes, prices[(found[:, 1] == DISGUISED).astype(int), found[:, 0]], is_enough

    def _renumbered(self, words: Ints, more: Ints) -> tuple[Ints, Ints]:
        """These words and some more, and `words` as places among them."""
        known = np.union1d(np.append(words[words >= 0], 0), more)
        return known, np.where(words < 0, -1, np.searchsorted(known, words))

    def _prices_of(self, known: Ints, words: Ints) -> Floats:
        prices = np.ascontiguousarray(self._prices[:, known])
        prices[1, ~np.isin(known, words)] = np.inf
        return prices

    def _gaps(self, text: str) -> list[int]:
        """For each way to add a word, how many words of the text come before it."""
        lexicon = self._view.lexicon
        is_short = len(lexicon.positions(text)) <= _SHORT
        adds = self._adds if is_short else self._adds[: self._adds[0].variants]
        pieces = (Rewording({edit: lexicon.words[:1]}).pieces(text) for edit in adds)
        return [len(lexicon.tokenizer(before)) for (_, before), *_ in pieces]
