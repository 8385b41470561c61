"""Probing attackers: alarms within 1,000 samples in 50 runs, and false alarms in 2,000."""

from copy import copy

import numpy as np
from sklearn.svm import LinearSVC

from benchmarks.common import print_table
from benchmarks.tables import TABLES, environment_of
from stockade import Monitor
from stockade.defenses import HiddenFeatureClassifier
from stockade.probing.attackers import ATTACKERS

MODELS = {
    "hidden": lambda seed: HiddenFeatureClassifier(random_state=seed),
    "plain": lambda _: LinearSVC(),
}
REFERENCES, CLEAN_STREAMS, ATTACKED_RUNS = 20, 100, 50


def main():
    rows = []
    for name, read in TABLES.items():
        table = read()
        for kind, make in MODELS.items():
            false = sum(false_alarms(make, table, seed) for seed in range(REFERENCES))
            caught = np.mean([alarms(make, table, seed) for seed in range(ATTACKED_RUNS)], axis=0)
            rows.append([name, kind, false, *(f"{it:.0%}" for it in caught)])
    print_table(["Data", "Model", "False alarms", *(it.name for it in ATTACKERS.values())], rows)


def false_alarms(make, table, seed):
    environment, random = environment_of(*table, seed), np.random.default_rng(seed)
    model = make(seed).fit(environment.training.X, environment.training.y)
    monitor, pool = Monitor(model, environment.reference), environment.traffic.X
    return sum(copy(monitor).update(random.choice(pool, 10_000)) for _ in range(CLEAN_STREAMS))


def alarms(make, table, seed):
    environment, random = environment_of(*table, seed), np.random.default_rng(seed)
    model = make(seed).fit(environment.training.X, environment.training.y)
    streams = (
        environment.mixed_stream(environment.explore(model, it, random), 1000, random)[0]
        for it in ATTACKERS.values()
    )
    monitor = Monitor(model, environment.reference)
    return [copy(monitor).update(stream.X) for stream in streams]
