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
CALIBRATED = CalibratedClassifierCV(make_pipeline(StandardScaler(), SVM))
SOFT_VOTE = VotingClassifier(MIXED, voting="soft")
WORD_VOTE = VotingClassifier([("bayes", MultinomialNB()), ("logistic", LOGISTIC)], voting="soft")


def fitting(*steps):
    return lambda X, y: clone(make_pipeline(*steps)).fit(X, y)


CASES = [
    Case("Linear SVM, calibrated over folds", fitting(CALIBRATED)),
    Case("Linear SVM, calibrated over folds", fitting(CALIBRATED), norm="l1"),
    Case(
        "LightGBM, isotonic over folds", fitting(CalibratedClassifierCV(LIGHT, method="isotonic"))
    ),
    Case("Soft vote of logistic regression, forest and LightGBM", fitting(SOFT_VOTE)),
    Case("Soft vote of logistic regression, forest and LightGBM", fitting(SOFT_VOTE), norm="l1"),
    Case("Hard vote of the same three", fitting(VotingClassifier(MIXED))),
    Case("Stack of the same three", fitting(StackingClassifier(MIXED, cv=3))),
    Case(
        "Bagged logistic regression",
        fitting(StandardScaler(), BaggingClassifier(LOGISTIC, random_state=0)),
    ),
    Case(
        "Counts, SVM calibrated over folds",
        fitting(CountVectorizer(), CalibratedClassifierCV(SVM)),
        TEXTS,
    ),
    Case(
        "TF-IDF, SVM calibrated over folds",
        fitting(TfidfVectorizer(), CalibratedClassifierCV(SVM)),
        TEXTS,
    ),
    Case(
        "TF-IDF, vote of naive Bayes and logistic regression",
        fitting(TfidfVectorizer(), WORD_VOTE),
        TEXTS,
    ),
]
