"""Linear models on words: pairs, hashing, projections, cleaners, and numbers beside text."""

import re

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.pipelines.case import TEXTS, Case, public
from stockade import ThreatModel


def stems(text):
    words = re.findall(r"\w\w+", text)
    return [re.sub(r"(?<=\w{3})(ations?|ing|ed|ly|es|s)$", "", word) for word in words]


def cleaned(texts):
    without_links = (re.sub(r"(http|www)\S+", " link ", text.lower()) for text in texts)
    return [re.sub(r"[^a-z\s]", "", text) for text in without_links]


def with_numbers(name):
    def framed(texts):
        text = pd.Series(texts)
        counts = {"digits": r"\d", "marks": r"[!?]", "money": r"[$£]", "words": r"\S+"}
        return pd.DataFrame({"text": text} | {k: text.str.count(it) for k, it in counts.items()})

    X, y, malicious = public(name)
    return framed(X), y, framed(malicious)


def case(name, steps, **options):
    def fit(X, y):
        return make_pipeline(*steps()).fit(X, y)

    return Case(name, fit, TEXTS, threat=lambda norm, X: ThreatModel(), **options)


def logistic():
    return LogisticRegression(C=10, max_iter=1000)


def text_and_numbers():
    numbers = ["digits", "marks", "money", "words"]
    return make_column_transformer((TfidfVectorizer(), "text"), (StandardScaler(), numbers))


CASES = [
    case("TF-IDF with word pairs", lambda: (TfidfVectorizer(ngram_range=(1, 2)), logistic())),
    case(
        "Sublinear TF-IDF with word pairs, SVM",
        lambda: (TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2), LinearSVC()),
    ),
    case("Hashing, SGD", lambda: (HashingVectorizer(), SGDClassifier(random_state=0))),
    case(
        "Hashing without signs, TF-IDF",
        lambda: (HashingVectorizer(alternate_sign=False), TfidfTransformer(), LinearSVC()),
    ),
    case(
        "TF-IDF, TruncatedSVD",
        lambda: (TfidfVectorizer(min_df=2), TruncatedSVD(100, random_state=0), logistic()),
    ),
    case(
        "Stemmer, TF-IDF",
        lambda: (TfidfVectorizer(tokenizer=stems, token_pattern=None), logistic()),
    ),
    case("Cleaner, TF-IDF", lambda: (FunctionTransformer(cleaned), TfidfVectorizer(), LinearSVC())),
    case("TF-IDF beside numbers", lambda: (text_and_numbers(), logistic()), load=with_numbers),
]
