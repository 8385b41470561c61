"""One message as the terms that a word vectoriser counts in it, before and after edits."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade.detectors.views.terms import TermView
from stockade.threat.space import Space
from stockade.threat.text.disguise import Disguise
from stockade.threat.text.kinds import ADD, DISGUISE


class Terms:
    """A vectoriser's n-grams. It skips stop words before it joins the rest.

    `add` and `disguise` are the prices of changing a word. `may_add` and `may_disguise` say which
    words of the lexicon the threat model leaves to each.
    """

    def __init__(self, view: TermView, space: Space) -> None:
        self.lexicon = space.lexicons[view.column]
        self.add, self.disguise = (space.word_price(view.column, it) for it in (ADD, DISGUISE))
        self.may_add, self.may_disguise = (
            space.permitted(view.column, it) for it in (ADD, DISGUISE)
        )
        self.can_vanish = Disguise(self.lexicon).can_vanish
        self.index: dict[str, int] = view.vectorizer.vocabulary_
        self.stop_words, self.occurrences = view.stop_words, view.occurrences
        shortest, self.longest = view.vectorizer.ngram_range
        self.lengths = range(shortest, self.longest + 1)
        self.spellings: list[str] = view.vectorizer.get_feature_names_out().tolist()

    def appended(self, tail: Sequence[str], words: Sequence[str]) -> Ints:
        """The terms that come of writing `words` after `tail`."""
        terms, _, last = self.occurrences([*tail, *words])
        return np.asarray(terms[last >= len(tail)])


class Message:
    """The occurrences of known terms in one text.

    `touched` and `by_word` pair each occurrence with the `words` whose disguise would end it.
    """

    def __init__(self, text: str, terms: Terms) -> None:
        self._terms = terms
        tokens = terms.lexicon.tokenizer(text)
        kept = np.flatnonzero([token not in terms.stop_words for token in tokens])
        self.occurrences, first, last = terms.occurrences([tokens[at] for at in kept])

        word_at = np.array([terms.lexicon.index.get(token, -1) for token in tokens], dtype=np.int64)
        occurrence, offset = spread(kept[last] - kept[first] + 1)
        size = len(terms.lexicon)
        pairs = np.unique(occurrence * size + word_at[kept[first][occurrence] + offset])
        self.touched = pairs // size
        # A word in no known n-gram can still stand between two that would form one.
        others = word_at[word_at >= 0] if terms.longest > 1 else word_at[:0]
        self.words = np.union1d(pairs % size, others)
        self.by_word = np.searchsorted(self.words, pairs % size)
        self.may_disguise = terms.may_disguise[self.words]
        self._times = np.bincount(np.searchsorted(self.words, others), minlength=len(self.words))

        reach = terms.longest - 1
        self._ending = tokens[kept[-min(reach, len(kept))] :] if reach and len(kept) else []

    @cached_property
    def vanishing(self) -> Ints:
        """For each of `words`, the places where disguising it may leave no token behind."""
        words, can_vanish = self._terms.lexicon.words, self._terms.can_vanish
        vanishes = np.array([can_vanish(words[at]) for at in self.words], dtype=bool)
        return np.where(vanishes & self.may_disguise, self._times, 0)

    def surviving(self, disguised: Collection[int]) -> Bools:
        """Which occurrences remain when the words at these places in `words` are disguised."""
        hidden = np.zeros(len(self.words), bool)
        hidden[list(disguised)] = True
        alive = np.ones(len(self.occurrences), bool)
        alive[self.touched[hidden[self.by_word]]] = False
        return alive

    def tail(self, disguised: Collection[int], added: Sequence[str]) -> list[str]:
        """The last words, which an appended word may form n-grams with."""
        terms = self._terms
        if terms.longest == 1:
            return []
        hidden = {terms.lexicon.words[self.words[place]] for place in disguised}
        ending = ["" if word in hidden else word for word in self._ending]
        kept = [word for word in [*ending, *added] if word not in terms.stop_words]
        return kept[1 - terms.longest :]

    def counts(self, disguised: Collection[int], added: Sequence[str]) -> tuple[Ints, Floats]:
        """The distinct terms of the edited message, and how often each occurs."""
        new = self._terms.appended(self.tail(disguised, ()), added)
        every = np.concatenate([self.occurrences[self.surviving(disguised)], new])
        terms, counts = np.unique(every, return_counts=True)
        return terms, counts.astype(float)
