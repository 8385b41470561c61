"""Code of the user's that turns a text into words, such as a stemmer. It can only be called."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer

from stockade.detectors.pipeline.parts import behaves_as
from stockade.models.normalizer.estimator import TextNormalizer
from stockade.models.words import cut_words
from stockade.threat.text.tokenizer import Tokenizer

VECTORIZERS = CountVectorizer, TfidfVectorizer, HashingVectorizer


class UnreadableError(Exception):
    """The user's code failed on a text, or gave something other than words."""


@dataclass(frozen=True)
class Cleaner:
    """The steps before a vectoriser, and the vectoriser as far as it makes single words."""

    steps: tuple[Any, ...]
    vectorizer: Any

    @property
    def has_own_code(self) -> bool:
        """Whether any of it is the user's. Otherwise it is scikit-learn's pattern for words."""
        vectorizer = self.vectorizer
        hooks = "analyzer", "preprocessor", "tokenizer", "strip_accents"
        given = (getattr(vectorizer, hook) for hook in hooks)
        has_hook = any(callable(it) and it is not cut_words for it in given)
        return bool(self.steps) or has_hook or not behaves_as(vectorizer, *VECTORIZERS)

    def __call__(self, texts: Sequence[str]) -> list[list[str]]:
        """The words of each text, without the stop words."""
        # The steps were written for a list or for a column of a frame, and do not say which.
        for container in (list, pd.Series):
            try:
                cleaned = container(texts)
                for step in self.steps:
                    cleaned = step.transform(cleaned)
                words = [list(self._analyzer(text)) for text in cleaned]
            except Exception:
                continue
            if len(words) == len(texts) and all(isinstance(w, str) for it in words for w in it):
                return words
        raise UnreadableError

    @cached_property
    def _analyzer(self) -> Any:
        single = copy(self.vectorizer)
        single.ngram_range = (1, 1)
        return single.build_analyzer()


def cleaner_of(steps: Sequence[Any], vectorizer: Any) -> Cleaner | None:
    """The cleaner, if the vectoriser hashes words, or counts those that the user's code makes."""
    is_hashed, is_own = isinstance(vectorizer, HashingVectorizer), callable(vectorizer.analyzer)
    is_subclass = not behaves_as(vectorizer, *VECTORIZERS)
    cleaner = Cleaner(tuple(steps), vectorizer)
    is_cleaner = (
        (is_hashed or cleaner.has_own_code)
        and (is_own or vectorizer.analyzer == "word")
        and vectorizer.input == "content"
        and not isinstance(vectorizer.analyzer, Tokenizer)
        and not any(isinstance(step, TextNormalizer) for step in steps)
        and _counts_as_usual(vectorizer)
        # Some pair of words hashes to any term at all, and a subclass may rewrite whole n-grams.
        and (is_own or vectorizer.ngram_range[1] == 1 or not (is_hashed or is_subclass))
    )
    return cleaner if is_cleaner else None


def _counts_as_usual(vectorizer: Any) -> bool:
    """Whether a subclass changes no more than how words are found, and no count can overflow."""
    transform = getattr(vectorizer.transform, "__func__", None)
    is_wide = vectorizer.binary or pd.api.types.pandas_dtype(vectorizer.dtype).itemsize >= 4
    return bool(is_wide and any(transform is it.transform for it in VECTORIZERS))
