"""How our own models read a text."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

VOCABULARY = 30_000


def word_vectorizer(size: int | None = VOCABULARY) -> CountVectorizer:
    # The pattern finds the same words as scikit-learn's default, faster.
    return CountVectorizer(binary=True, max_features=size, token_pattern=r"\w\w+", dtype=np.float64)
