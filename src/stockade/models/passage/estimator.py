"""The passage model, as a scikit-learn classifier."""

from bisect import bisect_left
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from stockade._util.arrays import Floats, Ints
from stockade._util.errors import InputError
from stockade.models.base import ScoringClassifier, two_classes
from stockade.models.passage.sequences import WordSequences, known_words, word_cutter
from stockade.samples.weights import class_wise_weights


class Passage(NamedTuple):
    """A stretch of a message.

    Attributes
    ----------
    text : str
        The stretch itself, which is ``message[start:end]``.
    start, end : int
        Its place, in characters.
    """

    text: str
    start: int
    end: int


class PassageClassifier(ScoringClassifier):
    """Scores a text by its worst passage, so that no padding can lower the score.

    A passage is any run of consecutive words, and its score is the sum of the weights of its
    distinct words and pairs of neighbours. Text before or after a message only adds passages. Text
    pasted inside a message does split them. `X` is a list, array or series of texts.

    Parameters
    ----------
    bound : float
        The largest size of a weight, which limits how far one changed word can lower the score.
    passes : int
        How often training goes through the texts.
    vectorizer : CountVectorizer, optional
        Cuts texts into words, in place of Stockade's own way. Its vocabulary, n-grams and
        weighting are not used.
    max_features : int, optional
        How many of the commonest words to know.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.
    random_state : int, optional
        Seeds the training.

    Attributes
    ----------
    weights_, bias_ : ndarray and float
        The weight of each word and then of each pair, and the score of a text without words. Both
        rise with malice.
    pairs_ : ndarray
        The pairs that have a weight, each as its first word's place times the number of words,
        plus its second word's place.
    vectorizer_ : CountVectorizer
        What finds the words. Its `vocabulary_` gives their places in `weights_`.

    Examples
    --------
    >>> texts = ["cheap pills", "cheap watches", "meeting notes", "meeting agenda"] * 5
    >>> model = PassageClassifier().fit(texts, ["spam", "spam", "ham", "ham"] * 5)
    >>> model.predict(["cheap pills", "cheap pills" + " meeting notes agenda" * 100]).tolist()
    ['spam', 'spam']
    """

    def __init__(
        self,
        bound: float = 0.5,
        *,
        passes: int = 5,
        vectorizer: Any = None,
        max_features: int | None = 60_000,
        malicious: Any = None,
        random_state: int | None = 0,
    ) -> None:
        self.bound = bound
        self.passes = passes
        self.vectorizer = vectorizer
        self.max_features = max_features
        self.malicious = malicious
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from stockade.models.passage.pairs import common_pairs, terms_of_texts
        from stockade.models.passage.training import texts_with, trained_weights

        self._check_parameters()
        y = validate_data(self, y=y)
        texts = X if isinstance(X, WordSequences) else WordSequences.of(X, self.vectorizer)
        if len(texts) != len(y):
            raise InputError(f"there are {len(texts)} samples but {len(y)} labels")
        self.classes_, self.malicious_ = two_classes(y, self.malicious)
        of_texts = class_wise_weights(sample_weight, y)
        counts = texts_with(texts.numbers, texts.starts, of_texts, len(texts.words))
        if self.vectorizer is not None and (ignored := self.vectorizer.get_stop_words()):
            counts[[word in ignored for word in texts.words]] = 0
        kept = _commonest(counts, texts, self.max_features)
        self.vectorizer_ = word_cutter(self.vectorizer)
        self.vectorizer_.vocabulary_ = {texts.words[word]: at for at, word in enumerate(kept)}
        self.vectorizer_.fixed_vocabulary_ = False
        numbers, starts = known_words(texts, self.vectorizer_)
        pairs = common_pairs(numbers, starts, len(kept))
        is_pair = np.arange(len(kept) + len(pairs)) >= len(kept)
        weights, self.bias_ = trained_weights(
            terms_of_texts(numbers, starts, pairs, len(kept)),
            2 * starts,
            is_pair,
            y == self.malicious_,
            of_texts / of_texts[of_texts > 0].mean(),
            float(self.bound),
            self.passes,
            check_random_state(self.random_state),
        )
        self.weights_, self.pairs_ = weights[~is_pair | (weights > 0)], pairs[weights[is_pair] > 0]
        return self

    def decision_function(self, X: Any) -> Floats:
        scores = self._best_runs(X)[0] + self.bias_
        return scores if self.malicious_ == self.classes_[1] else -scores

    def worst_passage(self, text: str) -> Passage:
        """The passage that gives a text its score.

        Parameters
        ----------
        text : str
            One text, as this step of a pipeline receives it.

        Returns
        -------
        Passage
            Its `text`, and the `start` and `end` of that in characters. It is empty if no word
            speaks for the malicious class.

        Examples
        --------
        >>> texts = ["cheap pills", "cheap watches", "meeting notes", "meeting agenda"] * 5
        >>> model = PassageClassifier().fit(texts, ["spam", "spam", "ham", "ham"] * 5)
        >>> model.worst_passage("Meeting notes. Cheap pills! See the agenda.")
        Passage(text='Cheap pills', start=15, end=26)
        """
        ((first, last),) = self._best_runs([text])[1]
        if first == last:
            return Passage("", 0, 0)
        first, last = first // 2, last // 2 + 1
        # Any way to cut words will do: bisect for the shortest stretch that still gives these.
        cut, places = self.vectorizer_.build_analyzer(), range(len(text))
        words = cut(text)
        head, tail = words[:last], words[first:]
        end = bisect_left(places, True, key=lambda at: cut(text[:at])[:last] == head)
        start = bisect_left(places, True, key=lambda at: cut(text[at:])[-len(tail) :] != tail) - 1
        return Passage(text[start:end], start, end)

    def _best_runs(self, X: Any) -> tuple[Floats, Ints]:
        from stockade.models.passage.pairs import terms_of_texts
        from stockade.models.passage.runs import best_runs

        check_is_fitted(self)
        numbers, starts = known_words(X, self.vectorizer_)
        terms = terms_of_texts(numbers, starts, self.pairs_, len(self.vectorizer_.vocabulary_))
        return best_runs(terms, 2 * starts, self.weights_)

    def _check_parameters(self) -> None:
        if not (isinstance(self.bound, Real) and 0 < float(self.bound) < np.inf):
            raise InputError(f"bound must be a finite number above 0, not {self.bound!r}")
        most = 1 if self.max_features is None else self.max_features
        for name, value in (("passes", self.passes), ("max_features", most)):
            if not (isinstance(value, Integral) and value >= 1):
                raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        return tags


def _commonest(counts: Floats, texts: WordSequences, most: int | None) -> list[int]:
    """The numbers of the words that most texts have, in alphabetical order."""
    # Ties go by spelling, so that texts which were cut along with these make no difference.
    seen = np.array(sorted(np.flatnonzero(counts).tolist(), key=texts.words.__getitem__), np.int64)
    if not len(seen):
        raise InputError("the texts hold no words")
    return list(seen[np.sort(np.argsort(-counts[seen], kind="stable")[:most])].tolist())
