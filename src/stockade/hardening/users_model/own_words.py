"""A vectoriser's own code for cleaning and cutting text, as a step from texts to texts."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin


class OwnWords(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Rewrites each text as the words that `vectorizer` finds in it, with a space between them.

    If it `only_cleans`, it stops after the vectoriser's preprocessor.
    """

    def __init__(self, vectorizer: Any, only_cleans: bool = False) -> None:
        self.vectorizer = vectorizer
        self.only_cleans = only_cleans

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> list[str]:
        if self.only_cleans:
            return list(map(self.vectorizer.build_preprocessor(), map(self.vectorizer.decode, X)))
        words_of = self.vectorizer.build_analyzer()
        # A word of the user's may hold spaces, and must stay one word.
        return [" ".join("_".join(str(it).split()) for it in words_of(text)) for text in X]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags
