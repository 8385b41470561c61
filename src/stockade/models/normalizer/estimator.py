"""`TextNormalizer`: a first step for any pipeline of texts."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from stockade._util.errors import InputError
from stockade.models.base import two_classes
from stockade.models.words import words_of

if TYPE_CHECKING:
    from stockade.models.normalizer.restorer import WordRestorer

MARKER = "unreadable"
_WORDS, _STAND_INS = 60_000, 40
_TEXTS_FOR_STAND_INS = 2000
# A longer word must be seen twice, or a spammer's joined words would pass for one.
_LONGEST_RARE, _LONGEST = 15, 30
# For `bytes.translate`, which unlike that of `str` is as quick beyond ASCII.
_SEPARATORS = bytes(32 if at < 128 and re.match(r"\W", chr(at)) else at for at in range(256))


class TextNormalizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Undo invisible characters, look-alike letters, words in pieces and joined words.

    A transformer from texts to texts, for the front of any pipeline. It restores the words that it
    learnt in `fit`, and leaves honest text in other scripts as it is.

    Text that was plainly tampered with and still spells no known word is followed by stand-ins:
    words typical of the malicious class. So the classifier needs no tricked samples to learn from.
    Just give `fit` the labels, as a pipeline does, and train the classifier on the output.

    Parameters
    ----------
    malicious : label, optional
        The class whose words stand in for unreadable text. By default it is told from the labels.

    Attributes
    ----------
    words_ : str
        The known words, one on each line, commonest first.
    counts_ : ndarray
        How often each was seen.
    stand_ins_ : list of str
        The stand-ins. Without labels of two classes, there is only "unreadable".

    Examples
    --------
    >>> normalizer = TextNormalizer().fit(["cheap pills here", "see you at lunch"])
    >>> normalizer.transform(["c h e a p p i l l s", "ch\\u200beap p\\u0456lls", "seeyouatlunch"])
    ['cheap pills', 'cheap pills', 'see you at lunch']
    >>> normalizer.get_feature_names_out(["body"]).tolist()
    ['body']
    """

    def __init__(self, malicious: Any = None) -> None:
        self.malicious = malicious

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the words of these texts, and from any labels the stand-ins.

        Parameters
        ----------
        X : sequence of str
            The texts.
        y : array-like, optional
            Their labels.

        Returns
        -------
        self
        """
        texts = _texts(X)
        counts = _word_counts(texts)
        usual = (
            (word, count)
            for word, count in counts.most_common()
            if len(word) <= (_LONGEST if count > 1 else _LONGEST_RARE)
        )
        known = dict(it for it, _ in zip(usual, range(_WORDS), strict=False))
        self.words_, self.counts_ = "\n".join(known), np.array(list(known.values()), np.float64)
        telling = [] if y is None else self._telling_words(texts, np.asarray(y).ravel())
        self.stand_ins_ = [it for it in telling if it in known][:_STAND_INS] or [MARKER]
        return self

    def transform(self, X: Any) -> list[str]:
        """The texts as a person reads them.

        Parameters
        ----------
        X : sequence of str
            The texts.

        Returns
        -------
        list of str
        """
        return restorer_in(self).many(_texts(X))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The name of the one column, which passes through.

        Parameters
        ----------
        input_features : sequence of str, optional
            Its name in the input. The default is "text".

        Returns
        -------
        ndarray of str
        """
        return np.asarray(["text"] if input_features is None else input_features, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _telling_words(self, texts: list[str], y: Any) -> list[str]:
        """The words that speak most for the malicious class."""
        if len(y) != len(texts):
            raise InputError(f"there are {len(texts)} samples but {len(y)} labels")
        try:
            is_malicious = y == two_classes(y, self.malicious)[1]
        except InputError:
            if self.malicious is not None:
                raise
            return []  # The classifier behind may well take such labels.
        bad, good = (_shares(texts, np.flatnonzero(it)) for it in (is_malicious, ~is_malicious))
        rare = 1 / min(len(texts), _TEXTS_FOR_STAND_INS)
        # The ratio is squared, since a word must be telling before it is frequent.
        ratios = {word: np.log(share / (good.get(word, 0) + rare)) for word, share in bad.items()}
        words = (it for it in bad if ratios[it] > 0 and it.isalpha() and len(it) > 1)
        return sorted(words, key=lambda it: (-(bad[it] ** 0.5) * ratios[it] ** 2, it))


def restorer_in(normalizer: TextNormalizer) -> "WordRestorer":
    """What rewrites a normaliser's texts. Those that learnt the same share one."""
    from stockade.models.normalizer.restorer import restorer_of  # It loads numba.

    check_is_fitted(normalizer)
    counts, stand_ins = normalizer.counts_.tobytes(), tuple(normalizer.stand_ins_)
    return restorer_of(normalizer.words_, counts, stand_ins)


def _texts(X: Any) -> list[str]:
    is_column = not isinstance(X, str | bytes) and getattr(X, "ndim", 1) == 1
    texts: list[Any] = list(X) if is_column and hasattr(X, "__iter__") else [None]
    if not all(isinstance(it, str) for it in texts):
        raise InputError("TextNormalizer takes a list or a single column of texts, with no gaps")
    return texts


def _word_counts(texts: list[str]) -> Counter[str]:
    """How often each word occurs. A disguised word is not learnt, as it would then stay."""
    from stockade.models.normalizer.characters import honest_words

    counts: Counter[str] = Counter()
    for text in texts:
        spaced = text.lower().encode(errors="surrogatepass").translate(_SEPARATORS)
        counts.update(spaced.decode(errors="surrogatepass").split())
    for chunk in [it for it in counts if not it.isascii()]:
        count = counts.pop(chunk)
        for word in honest_words(chunk):
            counts[word] += count
    return counts


def _shares(texts: Sequence[str], rows: Any) -> dict[str, float]:
    """For each word, the share of these texts that hold it, from an even sample."""
    rows = rows[:: 1 + 2 * len(rows) // _TEXTS_FOR_STAND_INS]
    counts = Counter(word for row in rows for word in set(words_of(texts[row][:5000])))
    return {word: count / len(rows) for word, count in counts.items()}
