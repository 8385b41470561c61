"""The curve of 100 SpamAssassin spam against a linear SVM on 500 binary words, budgets 0 to 20."""

import warnings
from copy import copy

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benchmarks.common import halves, in_secml, print_table, timed
from stockade import ThreatModel, audit

BUDGETS = np.arange(21)
SHOWN = [0, 2, 5, 10]


def main():
    seen, held_out = halves("spamassassin-public-corpus.tar.xz")
    words = make_pipeline(CountVectorizer(binary=True, dtype=float), SelectKBest(chi2, k=500))
    X, y = words.fit_transform(seen.samples, seen.is_malicious).toarray(), seen.is_malicious * 1
    fresh = words.transform(held_out.samples).toarray()
    random = np.random.default_rng(0)
    spam, ham = (random.permutation(fresh[held_out.is_malicious == k])[:100] for k in (1, 0))
    model = SVC(kernel="linear").fit(X, y)

    both, labels, threat = np.vstack([spam, ham]), [1] * 100 + [0] * 100, ThreatModel(low=0, high=1)
    ours, seconds = timed(lambda: audit(model, both, labels, threat, budget=20).detection_rate, 9)
    secml = in_secml("secml_linear.py", X=X, y=y, spam=spam, budgets=BUDGETS)
    np.testing.assert_allclose(secml["weights"], model.coef_[0], atol=1e-6)
    runs = {
        "Stockade `audit`, verified": (ours, seconds),
        "secml `CSecEval`, PGD-LS": (secml["curve"], float(secml["seconds"])),
        "ART PGD, L1": timed(art_curve(model, spam)),
    }
    print_table(
        ["Tool", "Seconds", "Times ours", *(f"Detected at {budget}" for budget in SHOWN)],
        [
            [name, f"{time:.3g}", f"{time / seconds:,.0f}", *(f"{curve[b]:.0%}" for b in SHOWN)]
            for name, (curve, time) in runs.items()
        ],
    )


def art_curve(model, spam):
    with warnings.catch_warnings(action="ignore"):
        from art.attacks.evasion import ProjectedGradientDescent
        from art.estimators.classification import SklearnClassifier

    model = copy(model)
    model.probability = False  # ART takes scikit-learn's placeholder for this as true.
    classifier = SklearnClassifier(model, clip_values=(0, 1))

    def attacked(budget):
        attack = ProjectedGradientDescent(
            classifier, norm=1, eps=float(budget), eps_step=1.0, max_iter=int(budget), verbose=False
        )
        return attack.generate(spam, np.ones(len(spam), int))

    return lambda: [model.predict(attacked(b) if b else spam).mean() for b in BUDGETS]
