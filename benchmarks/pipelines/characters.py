"""Linear models on n-grams of characters, alone and beside words."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks.pipelines.case import TEXTS, Case


def within_words(X, y):
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=2)
    return make_pipeline(characters, LinearSVC(random_state=0)).fit(X, y)


def across_words(X, y):
    characters = TfidfVectorizer(analyzer="char", ngram_range=(2, 4), min_df=2, sublinear_tf=True)
    return make_pipeline(characters, LogisticRegression(C=10)).fit(X, y)


def beside_words(X, y):
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=2)
    return make_pipeline(make_union(words, characters), LogisticRegression(C=10)).fit(X, y)


CASES = [
    Case("TF-IDF of characters within words, linear SVM", within_words, TEXTS),
    Case("Sublinear TF-IDF of characters, logistic regression", across_words, TEXTS),
    Case("Union of word pairs and characters, logistic regression", beside_words, TEXTS),
]
