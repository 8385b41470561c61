"""Small classifiers with their libraries' odd options, each made for some categorical columns."""

import catboost
import lightgbm
import numpy as np
import xgboost
from sklearn import ensemble, linear_model, naive_bayes, svm
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier


class Fitting(ClassifierMixin, BaseEstimator):
    """Stands in while `fit` is called, and leaves behind a model that needs more than X and y."""

    def __init__(self, train):
        self.train = train

    def fit(self, X, y):
        return self.train(X, y)


def light(**options):
    settings = {"n_estimators": 6, "num_leaves": 5, "learning_rate": 0.5, "min_child_samples": 3}
    settings |= {"min_data_per_group": 2, "cat_smooth": 1, "verbose": -1, "n_jobs": 1}
    return lightgbm.LGBMClassifier(**settings | options)


def extreme(**options):
    return xgboost.XGBClassifier(**{"n_estimators": 6, "max_depth": 3, "n_jobs": 1} | options)


def coded_light(coded, booster=False, **options):
    def train(X, y):
        model = light(**options).fit(X, y, categorical_feature=coded or "auto")
        return model.booster_ if booster else model

    return Fitting(train)


def coded_extreme(coded, stops=False, booster=False, **options):
    def train(X, y):
        kinds = ["c" if at in coded else "q" for at in range(X.shape[1])]
        model = extreme(enable_categorical=True, feature_types=kinds, **options)
        if stops:
            model.set_params(n_estimators=30, early_stopping_rounds=1, learning_rate=1)
        model.fit(X[:90], y[:90], eval_set=[(X[90:], y[90:])], verbose=False)
        return model.get_booster() if booster else model

    return Fitting(train)


def cat(**options):
    settings = {"iterations": 6, "depth": 3, "learning_rate": 0.5, "thread_count": 1}
    return catboost.CatBoostClassifier(silent=True, allow_writing_files=False, **settings | options)


def coded_cat(coded, stops=False, probability=0.5, **options):
    def train(X, y):
        model = cat(cat_features=coded, combinations_ctr=options.get("simple_ctr"), **options)
        if stops:
            model.set_params(iterations=30, early_stopping_rounds=1, learning_rate=1)
        model.fit(X[:90], y[:90], eval_set=(X[90:], y[90:]) if stops else None)
        model.set_probability_threshold(probability)
        return model

    return Fitting(train)


COUNTERS = ["Buckets", "BinarizedTargetMeanValue", "Counter:Prior=20", "Borders:Prior=-1"]
LINEAR = {
    "logistic": linear_model.LogisticRegression(),
    "svm": svm.LinearSVC(random_state=0),
    "perceptron": linear_model.Perceptron(),
    "huber": linear_model.SGDClassifier("modified_huber", random_state=0),
    "ridge": linear_model.RidgeClassifier(),
    "discriminant": LinearDiscriminantAnalysis(),
    "multinomial": naive_bayes.MultinomialNB(),
    "complement": naive_bayes.ComplementNB(),
    "bernoulli": naive_bayes.BernoulliNB(),
}
SMOOTH = {
    "rbf": svm.SVC(max_iter=2000),
    "polynomial": svm.SVC(kernel="poly", degree=2, coef0=1, max_iter=2000),
    "network": MLPClassifier((5,), solver="lbfgs", max_iter=30, random_state=0),
}
TREES = {
    "tree": DecisionTreeClassifier(max_depth=4, random_state=0),
    "forest": ensemble.RandomForestClassifier(4, random_state=0),
    "shallow forest": ensemble.RandomForestClassifier(4, max_depth=3, random_state=0),
    "extra": ensemble.ExtraTreesClassifier(3, max_depth=4, random_state=0),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=6, learning_rate=0.5),
    "ada": ensemble.AdaBoostClassifier(n_estimators=6, random_state=0),
    "isolation": ensemble.IsolationForest(n_estimators=4, contamination=0.4, random_state=0),
    "histogram": ensemble.HistGradientBoostingClassifier(max_iter=6, min_samples_leaf=3),
    "light": light(),
    "light zeros": light(zero_as_missing=True),
    "light complete": light(use_missing=False),
    "light steep": light(sigmoid=2.5),
    "light dart": light(boosting_type="dart"),
    "light forest": light(boosting_type="rf", subsample=0.7, subsample_freq=1),
    "extreme": extreme(),
    "extreme exact": extreme(tree_method="exact"),
    "extreme zeros": extreme(missing=0),
    "extreme ones": extreme(missing=1),
    "extreme dart": extreme(booster="dart", rate_drop=0.3),
    "extreme forest": extreme(num_parallel_tree=2, subsample=0.7),
    "extreme hinge": extreme(objective="binary:hinge"),
    "extreme raw": extreme(objective="binary:logitraw"),
    "cat": cat(),
    "cat depthwise": cat(grow_policy="Depthwise", nan_mode="Max"),
    "cat softmax": cat(grow_policy="Lossguide", loss_function="MultiClass"),
}
# These read categories themselves.
NATIVE = {
    "coded histogram": lambda coded: clone(TREES["histogram"]).set_params(
        categorical_features=coded or None
    ),
    "coded light": coded_light,
    "coded light zeros": lambda coded: coded_light(coded, zero_as_missing=True),
    "light booster": lambda coded: coded_light(coded, booster=True, sigmoid=0.5),
    "coded cat": coded_cat,
    "coded cat one-hot": lambda coded: coded_cat(coded, one_hot_max_size=9, probability=0.3),
    "coded cat counters": lambda coded: coded_cat(coded, simple_ctr=COUNTERS),
    "coded cat stopped": lambda coded: coded_cat(coded, stops=True, grow_policy="Lossguide"),
    "coded extreme": coded_extreme,
    "coded extreme sets": lambda coded: coded_extreme(coded, max_cat_to_onehot=1),
    "coded extreme stopped": lambda coded: coded_extreme(coded, stops=True),
    "extreme booster": lambda coded: coded_extreme(coded, stops=True, booster=True),
}
CLASSIFIERS = NATIVE | {
    name: lambda _, template=template: clone(template)
    for name, template in (LINEAR | SMOOTH | TREES).items()
}
CALIBRATED = ("sigmoid", "isotonic", "folds")
WRAPPERS = {
    "sigmoid": lambda it: CalibratedClassifierCV(it, cv=2, ensemble=False),
    "isotonic": lambda it: CalibratedClassifierCV(it, cv=2, method="isotonic", ensemble=False),
    "folds": lambda it: CalibratedClassifierCV(it, cv=2),
    "cutoff": lambda it: FixedThresholdClassifier(it, threshold=0.4),
    "bagged": lambda it: ensemble.BaggingClassifier(it, 3, max_features=0.8, random_state=0),
    "vote": lambda it: ensemble.VotingClassifier(
        [("a", it), ("b", clone(TREES["tree"])), ("c", clone(TREES["forest"]))]
    ),
    "average": lambda it: ensemble.VotingClassifier(
        [("a", it), ("b", clone(TREES["tree"]))], voting="soft", weights=[2, 1]
    ),
}


def flags(model, X, malicious=1, threshold=None):
    """The model's own verdicts."""
    if isinstance(model, lightgbm.Booster | xgboost.Booster):
        is_light = isinstance(model, lightgbm.Booster)
        second = model.predict(X if is_light else xgboost.DMatrix(X, enable_categorical=True))
        second = second.astype(float)
        if threshold is None:
            return (second > 0.5) == malicious
        return (second if malicious else 1 - second) > threshold
    if hasattr(model, "decision_function"):
        scores = model.decision_function(X).astype(float) * (1 if malicious == 1 else -1)
    elif hasattr(model, "predict_proba") or threshold is not None:
        scores = model.predict_proba(X)[:, malicious].astype(float)
    else:
        scores = 0
    if np.isnan(scores).any():
        raise ValueError("a score of NaN is no verdict")
    return model.predict(X).ravel() == malicious if threshold is None else scores > threshold
