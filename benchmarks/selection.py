"""Forward selection of 100 from 500 words on 2,500 mails, beside scikit-learn's, in CPU time."""

import time

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.common import halves, print_table, timed
from stockade import audit
from stockade.defenses import AdversarialFeatureSelector, information_gain


def main():
    X, y, *held_out = word_samples(seed=0)
    AdversarialFeatureSelector(LinearSVC(), 2).fit(X, y)  # Loads the compiled code.
    selectors = {
        "Stockade, λ = 0.5": AdversarialFeatureSelector(LinearSVC(), 100),
        "`SequentialFeatureSelector`": SequentialFeatureSelector(
            LinearSVC(), n_features_to_select=100
        ),
    }
    times = [
        timed(lambda it=it: it.fit(X, y), clock=time.process_time)[1] for it in selectors.values()
    ]
    rows = [
        [
            name,
            f"{seconds:.1f}",
            f"{seconds / times[0]:.0f}",
            *quality(it.support_, X, y, *held_out).round(3),
        ]
        for (name, it), seconds in zip(selectors.items(), times, strict=True)
    ]
    print_table(["Selector", "Seconds", "Times ours", "Accuracy", "Hardness"], rows)


def word_samples(seed, words=500, mails=2500):
    """Training and held-out mails, on words that a third draw of mails has chosen."""
    seen, held_out = halves("enron-spam-preprocessed.tar.xz", seed=seed)
    order = np.random.default_rng(seed).permutation(len(seen))
    first, seen, held_out = seen.take(order[:5000]), seen.take(order[-mails:]), held_out
    cut = make_pipeline(CountVectorizer(binary=True), SelectKBest(information_gain, k=words))
    cut.fit(first.samples, first.is_malicious)
    return [
        it for part in (seen, held_out) for it in (cut.transform(part.samples), part.is_malicious)
    ]


def quality(support, X, y, fresh, truth):
    """Held-out accuracy and hardness of a linear SVM on the selected words."""
    model, fresh = LinearSVC().fit(X[:, support], y), fresh[:, support]
    return np.array([model.score(fresh, truth), audit(model, fresh, truth).hardness])
