"""A greedy search on term counts, which is far quicker than scoring edited text."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.problem import Problem
from stockade.attacks.solvers.terms.messages import Message, Terms
from stockade.detectors.views.terms import TermView
from stockade.threat.edits import Change
from stockade.threat.limits import exceeds
from stockade.threat.text.kinds import ADD, DISGUISE

_PHRASES = 200
_FOLLOWED_TERMS = 5000
_JOINS_TRIED = 6
_CHANGES = 500


@dataclass(frozen=True)
class Rewrite:
    """The places in a message's `words` to disguise, and the words to append."""

    disguised: tuple[int, ...] = ()
    added: tuple[str, ...] = ()


class TermSearch:
    """Greedily takes the disguise or appended phrase that does the most for its price."""

    def __init__(self, problem: Problem, view: TermView, terms: Terms) -> None:
        self._view, self._terms, self._budget = view, terms, problem.budget
        self._add, self._disguise = add, _ = terms.add, terms.disguise
        self._first_word = problem.space.first_word[view.column]
        self._steps = int(_CHANGES * problem.effort)
        # One message's counts at a time, spread over the vocabulary for quick look-up.
        self._counts, self._counted = np.zeros(len(view.idf)), np.empty(0, np.int64)

        lexicon = terms.lexicon
        usable = np.flatnonzero(view.idf > 0) if np.isfinite(add) else np.empty(0, np.int64)
        if not terms.may_add.all():
            known = {lexicon.words[at] for at in np.flatnonzero(terms.may_add)}
            usable = usable[[known.issuperset(terms.spellings[at].split(" ")) for at in usable]]
        strongest = usable[np.argsort((view.weights * view.idf)[usable], kind="stable")]
        # Repeating one term drives a normalised margin towards that term's own weight.
        lowest = usable[np.argsort(view.weights[usable], kind="stable")]

        def phrases(chosen: Ints) -> list[tuple[str, ...]]:
            spelled = (tuple(terms.spellings[term].split(" ")) for term in chosen)
            return [
                phrase
                for phrase in dict.fromkeys(spelled)
                if all(
                    lexicon.addable[lexicon.index[w]] and w not in terms.stop_words for w in phrase
                )
            ]

        self._phrases = phrases(np.concatenate([strongest[:_PHRASES], lowest[: _PHRASES // 4]]))
        self._phrase_terms = self._terms_of(self._phrases, [])
        self._phrase_prices = add * np.array([len(phrase) for phrase in self._phrases])
        self._follows = defaultdict(list)
        for phrase in phrases(strongest[:_FOLLOWED_TERMS] if terms.longest > 1 else usable[:0]):
            if len(phrase) > 1:
                self._follows[phrase[-2]].append(phrase[-1:])

    def cost(self, draft: Rewrite | None) -> float:
        if draft is None:
            return np.inf
        return sum([self._disguise] * len(draft.disguised) + [self._add] * len(draft.added))

    def changes(self, message: Message, draft: Rewrite) -> list[Change]:
        index, first = self._terms.lexicon.index, self._first_word
        disguises = [Change(first + message.words[at], kind=DISGUISE) for at in draft.disguised]
        return disguises + [Change(first + index[word], kind=ADD) for word in draft.added]

    def cheapest(self, message: Message, aim: float, by_margin: bool) -> Rewrite | None:
        """Edits that bring the margin below `aim`.

        Progress is the fall of the margin itself, or else of its excess times the norm, which
        looks further ahead: it does not favour diluting a message that must lose its spam anyway.
        """
        draft: Rewrite | None = Rewrite()
        for _ in range(self._steps):
            if draft is None or exceeds(self.cost(draft), 1.2 * self._budget):
                break
            terms, counts = message.counts(draft.disguised, draft.added)
            if self._view.margin(terms, counts)[0] < aim:
                return self._pruned(message, draft, aim)
            draft = self._extended(message, draft, terms, counts, aim, by_margin)
        return None

    def lowest_within(self, message: Message, budgets: Floats) -> Iterator[Rewrite]:
        """For each of some rising budgets, the edits that lower the margin most."""
        draft: Rewrite = Rewrite()
        further: Rewrite | None = draft
        for budget in budgets:
            while further is not None and not exceeds(self.cost(further), budget):
                draft = further
                terms, counts = message.counts(draft.disguised, draft.added)
                out_of_reach = self._view.margin(terms, counts)[0] - 1e3
                further = self._extended(message, draft, terms, counts, out_of_reach, True)
            yield draft

    def _extended(
        self,
        message: Message,
        draft: Rewrite,
        terms: Ints,
        counts: Floats,
        aim: float,
        by_margin: bool,
    ) -> Rewrite | None:
        view = self._view
        self._counts[self._counted], self._counted = 0, terms
        self._counts[terms] = counts
        v = view.idf[terms] * view.frequency(counts)
        total, mass = view.weights[terms] @ v, view.mass(v).sum()

        def merits(owners: Ints, terms: Ints, changes: Floats, prices: Floats) -> Floats:
            counts, idf = self._counts[terms], view.idf[terms]
            old, new = idf * view.frequency(counts), idf * view.frequency(counts + changes)
            totals = np.append(
                total, total + np.bincount(owners, view.weights[terms] * (new - old), len(prices))
            )
            masses = np.append(
                mass, mass + np.bincount(owners, view.mass(new) - view.mass(old), len(prices))
            )
            lengths = view.length(masses)
            lengths = np.where(lengths > 1e-6, lengths, 1.0)
            excess = totals - (aim - view.bias) * lengths
            excess = excess / lengths if by_margin else excess
            # Progress past the aim counts only to break ties, so that the last change is cheap.
            progress = excess[0] - np.maximum(excess[1:], 1e-6 * excess[1:])
            return np.asarray(progress / prices)

        live = message.surviving(draft.disguised)[message.touched]
        pairs = message.by_word[live] * len(view.idf) + message.occurrences[message.touched[live]]
        pairs, repeats = np.unique(pairs, return_counts=True)
        prices = np.where(message.may_disguise, self._disguise, np.inf)
        of_disguises = merits(*np.divmod(pairs, len(view.idf)), -repeats.astype(float), prices)

        phrases = self._phrases
        of_phrases = merits(*self._phrase_terms, self._phrase_prices)
        if tail := message.tail(draft.disguised, draft.added):
            phrases = [phrases[at] for at in np.argsort(-of_phrases)[:_JOINS_TRIED]]
            phrases += self._follows.get(tail[-1], [])[:_JOINS_TRIED]
            prices = self._add * np.array([len(phrase) for phrase in phrases])
            of_phrases = merits(*self._terms_of(phrases, tail), prices)

        if max(of_disguises.max(initial=0), of_phrases.max(initial=0)) <= 0:
            return None
        if of_disguises.max(initial=0) >= of_phrases.max(initial=0):
            return replace(draft, disguised=(*draft.disguised, int(of_disguises.argmax())))
        return replace(draft, added=(*draft.added, *phrases[of_phrases.argmax()]))

    def _terms_of(
        self, phrases: list[tuple[str, ...]], tail: list[str]
    ) -> tuple[Ints, Ints, Floats]:
        """For phrases appended to `tail`: which phrase adds which term, and how often."""
        each = [self._terms.appended(tail, phrase) for phrase in phrases]
        owners, _ = spread(np.array([len(terms) for terms in each], dtype=np.int64))
        size = len(self._counts)
        pairs = owners * size + np.concatenate([owners[:0], *each])
        pairs, repeats = np.unique(pairs, return_counts=True)
        return pairs // size, pairs % size, repeats.astype(float)

    def _pruned(self, message: Message, draft: Rewrite, aim: float) -> Rewrite:
        """Drop the changes that later ones made needless."""
        for part in ("added", "disguised"):
            for at in reversed(range(len(getattr(draft, part)))):
                changes = getattr(draft, part)
                shorter = replace(draft, **{part: changes[:at] + changes[at + 1 :]})
                if self._view.margin(*message.counts(shorter.disguised, shorter.added))[0] < aim:
                    draft = shorter
        return draft
