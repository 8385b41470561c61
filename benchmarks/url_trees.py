"""Boosted trees on TabularBench's URL task: how much of all the test phishing is solved exactly."""

import time

import numpy as np
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

from benchmarks import url_task
from benchmarks.common import print_table, timed
from stockade import evade

MODELS = {
    "LightGBM": lambda: LGBMClassifier(verbose=-1, n_jobs=1),
    "XGBoost": lambda: XGBClassifier(n_jobs=1),
}


def main():
    train, test, train_labels, test_labels = url_task.split()
    table, phishing, rows = url_task.table()[0], test[test_labels == 1], []
    for name, make in MODELS.items():
        model = make().fit(train, train_labels)
        for label, relations in (("Without", False), ("With", True)):
            rows.append([name, label, *measure(model, phishing, url_task.threat(table, relations))])
    print_table(
        ["Model", "Relations", "Flagged", "Exact", "Safe", "Median cost", "CPU seconds"], rows
    )


def measure(model, phishing, threat):
    flagged = phishing[model.predict(phishing) == 1]

    def attack(samples):
        return evade(model, samples, threat, budget=url_task.BUDGET)

    attack(flagged[:5])  # Loads the compiled code.
    found, seconds = timed(lambda: attack(flagged), clock=time.process_time)
    shares = (f"{it.mean():.1%}" for it in (found.exact, found.status == "safe"))
    return len(flagged), *shares, f"{np.median(found.cost):.3f}", f"{seconds:.1f}"
