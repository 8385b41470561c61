"""The tuned linear path beside the exhaustive one: 20 from 80 words on 1,000 mails, five seeds."""

import numpy as np
from sklearn.svm import LinearSVC

from benchmarks.common import print_table
from benchmarks.selection import quality, word_samples
from stockade.defenses import AdversarialFeatureSelector


def main():
    results = {"auto": [], "exhaustive": []}
    for seed in range(5):
        data = word_samples(seed, words=80, mails=1000)
        for method, found in results.items():
            selector = AdversarialFeatureSelector(LinearSVC(), 20, method=method).fit(*data[:2])
            found.append(quality(selector.support_, *data))
    rows = [
        [method, *(f"{it.mean():.3f} ± {it.std(ddof=1):.3f}" for it in np.transpose(found))]
        for method, found in results.items()
    ]
    print_table(["Method", "Accuracy", "Hardness"], rows)
