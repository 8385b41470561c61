"""Recovery from Anchor Points, with 300 labels from 5,000 samples, in 50 runs a digit pair."""

import numpy as np
from sklearn.svm import SVC, LinearSVC

from benchmarks.common import print_table
from benchmarks.tables import TABLES, environment_of
from stockade.defenses import HiddenFeatureClassifier
from stockade.monitoring import recover, worth_labelling
from stockade.probing.attackers import ATTACKERS

RUNS = 50


def main():
    rows = []
    for name in ("Digits 0/8", "Digits 7/1"):
        table = TABLES[name]()
        for kind, base in {"RBF": SVC(), "Linear": LinearSVC()}.items():
            rejected, lost, afresh = np.array([run(base, table, seed) for seed in range(RUNS)]).T
            recovered = (rejected >= 0.9) & (lost <= 0.05)
            shares = recovered.mean(), rejected.mean(), np.nanmean(afresh)
            rows.append([name, kind, *(f"{it:.0%}" for it in shares), f"{100 * lost.mean():.1f}"])
    header = ["Runs recovered", "Old attack rejected", "Fresh attack accepted", "Points lost"]
    print_table(["Data", "Base", *header], rows)


def run(base, table, seed):
    environment, random = environment_of(*table, seed), np.random.default_rng(seed)
    training, clean = environment.training, environment.traffic
    model = HiddenFeatureClassifier(base, random_state=seed).fit(training.X, training.y)
    attack = environment.explore(model, ATTACKERS["anchor"], random)
    stream, _ = environment.mixed_stream(attack, 5000, random)
    labels = {row: stream.y[row] for row in worth_labelling(model, stream.X, 300)}
    new = recover(model, training.X, training.y, stream.X, labels).model
    again = environment.explore(new, ATTACKERS["anchor"], random)
    return (
        new.predict(attack.exploit(2000, random)).mean(),
        model.score(clean.X, clean.y) - new.score(clean.X, clean.y),
        1 - new.predict(again.exploit(2000, random)).mean() if again.found_seed else np.nan,
    )
