"""What `harden` gains over default LightGBM on two tables, for one point of detection."""

import os
import time
from collections import Counter

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.base import clone

from benchmarks.common import BEYOND_CONTROL, DATA, print_table, timed
from benchmarks.hardening import spread
from stockade import ThreatModel, harden, workers
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset

SEEDS = range(int(os.environ.get("SEEDS", 3)))


def main():
    spambase = read_dataset([DATA / "spambase.data"])
    phishing = read_dataset([DATA / "phishing-websites.arff"], ReadOptions(malicious="-1"))
    fixed = {name: {"direction": "fixed"} for name in BEYOND_CONTROL.split()}
    rows = [
        ["Spambase, `l1`", *measure(spambase, ThreatModel("l1", blank=False))],
        ["Phishing, ten fixed", *measure(phishing, ThreatModel(columns=fixed, blank=False))],
    ]
    header = ["Hardness before", "After", "Gain", "Points lost", "CPU seconds"]
    print_table(["Data", *header, "Times one fit", "Chosen"], rows)


def measure(data, threat):
    """The mean and range over the seeds. Hardness before is as found, and after as certified."""

    X, y, model = data.samples, data.is_malicious, LGBMClassifier(verbose=-1, n_jobs=1)
    _, one_fit = timed(lambda: clone(model).fit(X, y), 5, time.process_time)
    with workers(jobs=1):
        # The first run loads or compiles the machine code.
        harden(X[::20], y[::20], model, threat)
        runs, seconds = timed(
            lambda: [harden(X, y, model, threat, random_state=seed) for seed in SEEDS],
            clock=time.process_time,
        )
    before = np.array([it.before.hardness for it in runs])
    after = np.array([it.after.certified_hardness for it in runs])
    lost = np.array([100 * it.matched_loss.value for it in runs])
    chosen = Counter(it.chosen.defence for it in runs)
    return [
        *map(spread, (before, after, after / before, lost)),
        f"{seconds / len(runs):.0f}",
        f"{seconds / len(runs) / one_fit:.0f}",
        ", ".join(f"{name} ({count})" for name, count in chosen.items()),
    ]
