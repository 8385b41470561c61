"""Calibrations over folds, votes, bags and stacks."""

from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.pipelines.case import TEXTS, Case

SVM, LOGISTIC = LinearSVC(random_state=0), LogisticRegression(max_iter=1000)
LIGHT = LGBMClassifier(verbose=-1, n_jobs=1, random_state=0)
MIXED = [
    ("logistic", make_pipeline(StandardScaler(), LOGISTIC)),
    ("forest", RandomForestClassifier(random_state=0)),
    ("light", LIGHT),
]
ON_TABLES = {
    "Linear SVM, calibrated over folds": CalibratedClassifierCV(
        make_pipeline(StandardScaler(), SVM)
    ),
    "LightGBM, isotonic over folds": CalibratedClassifierCV(LIGHT, method="isotonic", cv=3),
    "Soft vote": VotingClassifier(MIXED, voting="soft"),
    "Hard vote": VotingClassifier(MIXED),
    "Stack": StackingClassifier(MIXED, cv=3),
    "Bagged logistic regression": make_pipeline(
        StandardScaler(), BaggingClassifier(LOGISTIC, random_state=0)
    ),
}
WORD_VOTE = VotingClassifier([("bayes", MultinomialNB()), ("logistic", LOGISTIC)], voting="soft")
ON_TEXTS = {
    "Counts, SVM calibrated over folds": make_pipeline(
        CountVectorizer(), CalibratedClassifierCV(SVM)
    ),
    "TF-IDF, SVM calibrated over folds": make_pipeline(
        TfidfVectorizer(), CalibratedClassifierCV(SVM)
    ),
    "TF-IDF and SVM, both in each fold": CalibratedClassifierCV(
        make_pipeline(TfidfVectorizer(), SVM)
    ),
    "Counts, soft vote": make_pipeline(CountVectorizer(), WORD_VOTE),
    "TF-IDF, soft vote": make_pipeline(TfidfVectorizer(), WORD_VOTE),
}


def fitting(model):
    return lambda X, y: clone(model).fit(X, y)


CASES = [
    *(
        Case(name, fitting(it), norm=norm)
        for name, it in ON_TABLES.items()
        for norm in ("l0", "l1")
    ),
    *(Case(name, fitting(it), TEXTS) for name, it in ON_TEXTS.items()),
]
