"""Trees on TF-IDF, and CatBoost."""

from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from benchmarks.pipelines.case import TEXTS, Case


def on_tfidf(make, **options):
    return lambda X, y: make_pipeline(TfidfVectorizer(**options), make()).fit(X, y)


def fit_catboost(X, y, **options):
    model = CatBoostClassifier(silent=True, allow_writing_files=False, thread_count=1, **options)
    return model.fit(X, y)


CASES = [
    Case("LightGBM on TF-IDF", on_tfidf(lambda: LGBMClassifier(verbose=-1, n_jobs=1)), TEXTS),
    Case(
        "Random forest on TF-IDF", on_tfidf(lambda: RandomForestClassifier(random_state=0)), TEXTS
    ),
]
