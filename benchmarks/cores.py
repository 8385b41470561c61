"""Two processes beside one, in wall time, once the workers have started."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC

from benchmarks.common import halves, print_table, timed
from benchmarks.selection import word_samples
from stockade import ThreatModel, evade, workers
from stockade.defenses import AdversarialFeatureSelector


def main():
    seen, held_out = halves("spambase.data")
    X, spam = seen.samples.to_numpy(float), held_out.samples[held_out.is_malicious].to_numpy(float)
    forest = RandomForestClassifier(random_state=0).fit(X, seen.is_malicious)
    words = word_samples(0, words=80, mails=1000)[:2]

    def audit_trees(count):
        return evade(forest, spam[:count], ThreatModel("l1"), reference=X, effort=0.2).cost

    def select(count):
        selector = AdversarialFeatureSelector(LinearSVC(), count, method="exhaustive")
        return selector.fit(*words).support_

    rows = [
        ["Random forest on Spambase, `l1`", *compare(audit_trees, 60, len(spam))],
        ["Exhaustive selection, 4 from 80 words", *compare(select, 1, 4)],
    ]
    print_table(["Job", "Seconds on one", "On two", "Speed-up"], rows)


def compare(work, small, full):
    runs = []
    for jobs in (1, 2):
        with workers(jobs):
            work(small)
            runs.append(timed(lambda: work(full)))
    (first, one), (second, two) = runs
    np.testing.assert_array_equal(first, second)
    return [f"{it:.2f}" for it in (one, two, one / two)]
