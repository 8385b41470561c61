"""A model's terms, and the words that an attacker may add, as arrays."""

from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.terms.readers import UNKNOWN, TokenReader, Tokens
from stockade.detectors.views.terms import TermView
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD, DISGUISE


class Vocabulary:
    """What all messages share. A phrase is a term of several tokens.

    Attributes
    ----------
    add, disguise, may_disguise
        The prices of changing a word, and the words of the lexicon that may be disguised.
    additions, written
        The distinct readings of the words that may be added, and for each a word to write, or -1.
        The first is a word that the model does not know.
    terms
        The view's terms that some message may come to hold without disguises. Hashing has far more.
    most_moved, moves
        By how much one addition can raise each count, and lower it; and those terms with each sign.
    token_numbers
        The tokens of phrases, numbered from 1.
    phrases, pairs
        For each length, the token at each place of each phrase, and its term. Pairs come again.
    holding
        How often each addition holds each token of a phrase.
    sole_tokens, sole_additions
        For each addition that is one token, its number, or else 0; and the other way round.
    """

    def __init__(self, view: TermView, reader: TokenReader, space: Space) -> None:
        self.view, self.reader = view, reader
        self.add, self.disguise = (space.word_price(view.column, it) for it in (ADD, DISGUISE))
        self.first_word = space.first_word[view.column]
        words = slice(self.first_word, self.first_word + len(reader.lexicon))
        may_add, self.may_disguise = np.isfinite(space.word_prices[[ADD, DISGUISE], words])
        self.additions, self.written = _additions(reader, np.flatnonzero(may_add))

        owners, _ = spread(np.fromiter(map(len, self.additions), np.int64))
        tokens = list(chain.from_iterable(self.additions))
        at, terms, signs = self.single_terms(tokens)
        self.terms = np.unique(terms) if view.is_hashed else np.arange(len(view.idf))
        cells, shape = (owners[at], self.terms.searchsorted(terms)), (len(self), len(self.terms))
        changes = sparse.csr_array((signs, cells), shape)
        self._raising, self._lowering = changes.maximum(0), (-changes).maximum(0)
        self.most_moved = np.array([_column_maxima(it) for it in (self._raising, self._lowering)])
        is_lowered, moved = np.nonzero(self.most_moved)
        self.moves = moved, 1 - 2 * is_lowered

        self.token_numbers, self.phrases = _phrases(view)
        pairs = (np.vstack(it) for it in self.phrases if len(it[0]) == 2)
        self.pairs = next(pairs, np.empty((3, 0), np.int64))
        numbers, size = self.numbered(tokens), len(self.token_numbers) + 1
        cells = owners[numbers > 0], numbers[numbers > 0]
        self.holding = sparse.csr_array((np.ones(len(cells[0])), cells), (len(self), size))
        lengths = np.bincount(owners, minlength=len(self))
        self.sole_tokens = np.zeros(len(self), np.int64)
        self.sole_tokens[owners] = np.where(lengths[owners] == 1, numbers, 0)
        self.sole_additions = np.zeros(size, np.int64)
        self.sole_additions[self.sole_tokens] = np.arange(len(self))
        self.longest_addition = int(lengths.max())
        # For each token, the length of the longest addition that holds it.
        self.widths = np.zeros(size, np.int64)
        np.maximum.at(self.widths, numbers[numbers > 0], lengths[cells[0]])

    def __len__(self) -> int:
        return len(self.additions)

    def gains(self, up: Floats, down: Floats) -> Floats:
        """What each addition gains, phrases aside, given that of each count's rise and fall."""
        shared = slice(len(self.terms))
        return np.asarray(self._raising @ up[shared] + self._lowering @ down[shared])

    def numbered(self, tokens: Sequence[str]) -> Ints:
        return np.array([self.token_numbers.get(it, 0) for it in tokens], dtype=np.int64)

    def single_terms(self, tokens: Sequence[str]) -> tuple[Ints, Ints, Floats]:
        """Which of the tokens are terms, those terms, and what each adds to its count."""
        terms, at, _ = self.view.occurrences(tokens, longest=1)
        return at, terms, self.view.signs(tokens)[at]


def _additions(reader: TokenReader, words: Ints) -> tuple[list[Tokens], Ints]:
    lexicon = reader.lexicon
    readings = reader.read([lexicon.words[word] for word in words])
    written: dict[Tokens, int] = {(): -1}
    for word, tokens in zip(words.tolist(), readings, strict=True):
        if set(tokens) - {UNKNOWN} and written.get(tokens, -1) < 0:
            written[tokens] = word if lexicon.addable[word] else -1
    return list(written), np.array(list(written.values()))


def _phrases(view: TermView) -> tuple[dict[str, int], list[tuple[Ints, Ints]]]:
    if view.lengths[-1] == 1:
        return {}, []
    index = view.vectorizer.vocabulary_
    terms = np.fromiter(index.values(), np.int64)
    lengths = np.fromiter(map(str.count, index, repeat(" ")), np.int64) + 1
    codes, tokens = pd.factorize(np.array(" ".join(index).split(" "), dtype=object))
    starts, phrases = np.cumsum(lengths) - lengths, []
    for length in range(max(view.lengths[0], 2), view.lengths.stop):
        chosen = np.flatnonzero((lengths == length) & (view.idf[terms] > 0))
        # In the order of their terms, which keeps look-ups in the processor's cache.
        chosen = chosen[np.argsort(terms[chosen])]
        phrases.append((codes[starts[chosen] + np.arange(length)[:, None]] + 1, terms[chosen]))
    return {token: at for at, token in enumerate(tokens, 1)}, phrases


def _column_maxima(matrix: sparse.csr_array) -> Ints:
    return np.asarray(matrix.max(axis=0).toarray(), np.int64).ravel()
