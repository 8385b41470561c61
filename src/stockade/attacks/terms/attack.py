"""A fast search for linear models on TF-IDF or n-grams, scored by arithmetic and not by text."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from stockade.arrays import Floats, Ints, batches, spread
from stockade.attacks.problem import Problem
from stockade.attacks.terms.bounds import TermBounds
from stockade.attacks.terms.messages import Message, Terms
from stockade.attacks.verifier import Verifier
from stockade.detectors.boundary import boundary_of
from stockade.detectors.linear import feature_steps, linear_head
from stockade.detectors.terms import TermView, term_view
from stockade.progress import Advance
from stockade.threat.edits import DISGUISE, Change, Edits
from stockade.threat.limits import exceeds

NAME = "terms"
_PHRASES = 200
_FOLLOWED_TERMS = 5000
_JOINS_TRIED = 6
_CHANGES = 500
_MESSAGES_AT_ONCE = 100


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    space, head, steps = (
        problem.space,
        linear_head(problem.detector),
        feature_steps(problem.detector),
    )
    reads_words = 0 in problem.trace.lexicons and steps[0] is problem.trace.vectorizers[0][0]
    view = term_view(head, steps) if head is not None and reads_words else None
    if view is None:
        return rows
    terms = Terms(view, space.lexicons[0])
    prices = space.threat.word_price("add"), space.threat.word_price("disguise")
    search = _Search(view, terms, *prices, problem.budget, int(_CHANGES * problem.effort))
    bounds = TermBounds(view, terms, *prices, problem.budget)

    messages = [Message(space.table.texts[0][row], terms) for row in rows]
    margins, sizes = np.array([view.margin(*message.counts((), ())) for message in messages]).T
    boundary = boundary_of(problem.detector, margins, sizes, problem.scores[rows])
    if boundary is None:
        return rows

    rejected = []
    for batch in batches(np.ones(len(rows), np.int64), _MESSAGES_AT_ONCE):
        found, proven = {}, []
        for at in range(len(rows))[batch]:
            message, aim = messages[at], margins[at] - boundary.enough[at]
            draft = search.cheapest(message, aim, by_margin=False)
            proven.append(bounds.of(message, margins[at] - boundary.least[at], search.cost(draft)))
            if exceeds(min(search.cost(draft), 2 * problem.budget), proven[-1]):
                draft = min(draft, search.cheapest(message, aim, by_margin=True), key=search.cost)
            if draft is not None:
                found[rows[at]] = search.changes(message, draft, space.first_word[0])
        verifier.prove(rows[batch], np.array(proven))
        edits = Edits.of(list(found), list(found.values()))
        rejected.append(edits.rows[~verifier.submit(edits, NAME)[1]])
        advance(len(proven) - len(rejected[-1]))
    return np.concatenate(rejected)


@dataclass(frozen=True)
class _Draft:
    disguised: tuple[int, ...] = ()
    added: tuple[str, ...] = ()


class _Search:
    """Greedy: take the disguise or appended phrase that does the most for its price."""

    def __init__(
        self, view: TermView, terms: Terms, add: float, disguise: float, budget: float, steps: int
    ) -> None:
        self._view, self._terms = view, terms
        self._add, self._disguise, self._budget, self._steps = add, disguise, budget, steps
        self._counts = np.zeros(len(view.idf))

        lexicon = terms.lexicon
        usable = np.flatnonzero(view.idf > 0) if np.isfinite(add) else np.empty(0, np.int64)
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

    def cost(self, draft: _Draft | None) -> float:
        if draft is None:
            return np.inf
        return sum([self._disguise] * len(draft.disguised) + [self._add] * len(draft.added))

    def changes(self, message: Message, draft: _Draft, first_word: int) -> list[Change]:
        index = self._terms.lexicon.index
        disguises = [(first_word + message.words[place], DISGUISE) for place in draft.disguised]
        return disguises + [(first_word + index[word], 1.0) for word in draft.added]

    def cheapest(self, message: Message, aim: float, by_margin: bool) -> _Draft | None:
        """Edits that bring the margin below `aim`.

        Progress is the fall of the margin itself, or else of its excess times the norm, which
        looks further ahead: it does not favour diluting a message that must lose its spam anyway.
        """
        draft: _Draft | None = _Draft()
        for _ in range(self._steps):
            if draft is None or exceeds(self.cost(draft), 1.2 * self._budget):
                break
            terms, counts = message.counts(draft.disguised, draft.added)
            if self._view.margin(terms, counts)[0] < aim:
                return self._pruned(message, draft, aim)
            self._counts[terms] = counts
            draft = self._extended(message, draft, terms, aim, by_margin)
            self._counts[terms] = 0
        return None

    def _extended(
        self, message: Message, draft: _Draft, terms: Ints, aim: float, by_margin: bool
    ) -> _Draft | None:
        view = self._view
        v = view.idf[terms] * view.frequency(self._counts[terms])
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
        prices = np.full(len(message.words), self._disguise)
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

    def _pruned(self, message: Message, draft: _Draft, aim: float) -> _Draft:
        """Drop the changes that later ones made needless."""
        for part in ("added", "disguised"):
            for at in reversed(range(len(getattr(draft, part)))):
                changes = getattr(draft, part)
                shorter = replace(draft, **{part: changes[:at] + changes[at + 1 :]})
                if self._view.margin(*message.counts(shorter.disguised, shorter.added))[0] < aim:
                    draft = shorter
        return draft
