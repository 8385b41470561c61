"""Trees on TF-IDF, and CatBoost at its default settings."""

from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from benchmarks.pipelines.case import TEXTS, Case, public

MOST_CATEGORIES = 12


def on_tfidf(classifier):
    return lambda X, y: make_pipeline(TfidfVectorizer(), classifier).fit(X, y)


def fit_catboost(X, y):
    model = CatBoostClassifier(silent=True, allow_writing_files=False, thread_count=1)
    return model.fit(X, y, cat_features=list(X.select_dtypes(exclude="number")))


def with_categories(name):
    """A table in which each column with few values holds categories."""
    X, y, malicious = public(name)
    coded = X.columns[X.nunique() <= MOST_CATEGORIES]
    X, malicious = (it.astype(dict.fromkeys(coded, str)) for it in (X, malicious))
    return X, y, malicious


CASES = [
    Case("LightGBM on TF-IDF", on_tfidf(LGBMClassifier(verbose=-1, n_jobs=1)), TEXTS),
    Case("Random forest on TF-IDF", on_tfidf(RandomForestClassifier(random_state=0)), TEXTS),
    Case("CatBoost", fit_catboost),
    Case("CatBoost with categories", fit_catboost, ("Phishing", "URL"), load=with_categories),
]
