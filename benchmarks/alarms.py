"""False alarms in 2,000 clean streams, and alarms within 1,000 samples in 50 attacked ones."""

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
# A model without hidden features trains an ensemble for every monitor, so it gets fewer runs.
CLEAN_RUNS = {"hidden": 2000, "plain": 200}
ATTACKED_RUNS = 50


def main():
    rows = []
    for name, read in TABLES.items():
        table = read()
        for kind, make in MODELS.items():
            false = false_alarms(make, table, CLEAN_RUNS[kind])
            caught = np.mean([alarms(make, table, seed) for seed in range(ATTACKED_RUNS)], axis=0)
            rows.append(
                [name, kind, f"{false} of {CLEAN_RUNS[kind]}", *(f"{it:.0%}" for it in caught)]
            )
    print_table(["Data", "Model", "False alarms", *(it.name for it in ATTACKERS.values())], rows)


def false_alarms(make, table, runs):
    environment, random = environment_of(*table, seed=0), np.random.default_rng(0)
    model, pool = make(0).fit(environment.training.X, environment.training.y), environment.traffic.X
    return sum(
        Monitor(model, random.choice(pool, 600)).update(random.choice(pool, 10_000))
        for _ in range(runs)
    )


def alarms(make, table, seed):
    environment, random = environment_of(*table, seed), np.random.default_rng(seed)
    model = make(seed).fit(environment.training.X, environment.training.y)
    streams = (
        environment.mixed_stream(environment.explore(model, it, random), 1000, random)[0]
        for it in ATTACKERS.values()
    )
    return [Monitor(model, environment.reference).update(stream.X) for stream in streams]
