"""Fewest changed columns for default tree models, beside Veritas in a loop over column subsets."""

import contextlib
import io
import time
from itertools import combinations

import numpy as np
import veritas
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

from benchmarks.common import BEYOND_CONTROL, halves, print_table, timed
from stockade import ThreatModel, evade

MODELS = {
    "LightGBM": lambda: LGBMClassifier(verbose=-1, n_jobs=1),
    "XGBoost": lambda: XGBClassifier(n_jobs=1),
    "Random forest": lambda: RandomForestClassifier(random_state=0),
}
# Seconds after which Veritas is stopped, whatever samples are left.
PATIENCE = 60


def main():
    tables = {
        "Phishing, ten fixed": (halves("phishing-websites.arff", malicious="-1"), BEYOND_CONTROL),
        "Spambase": (halves("spambase.data"), ""),
    }
    rows = [
        [table, name, *compare(make(), *parts, fixed.split())]
        for table, (parts, fixed) in tables.items()
        for name, make in MODELS.items()
    ]
    header = ["Samples", "Exact", "Mean cost", "Seconds", "Veritas", "Times ours", "Same cost"]
    print_table(["Data", "Model", *header], rows)


def compare(model, seen, held_out, fixed):
    # Veritas compares in double precision, so it needs values that single precision keeps.
    X, fresh = (part.samples.to_numpy(np.float32).astype(float) for part in (seen, held_out))
    model.fit(X, seen.is_malicious)
    samples = fresh[held_out.is_malicious]
    samples = samples[model.predict(samples) == 1]
    free = np.flatnonzero(~seen.samples.columns.isin(fixed))
    threat = ThreatModel(direction="fixed", columns={j: {"direction": "any"} for j in free})

    evade(model, samples[:1], threat, reference=X)  # Loads the compiled code.
    found, seconds = timed(lambda: evade(model, samples, threat, reference=X), 3)
    costs, peer = timed(lambda: veritas_costs(model, samples, free, X.min(axis=0), X.max(axis=0)))
    return [
        len(samples),
        f"{found.exact.mean():.1%}",
        f"{found.cost[np.isfinite(found.cost)].mean():.2f}",
        *(f"{it:.3g}" for it in (seconds, peer)),
        f"{'over ' * (len(costs) < len(samples))}{peer / seconds:.0f}",
        f"{(costs == found.cost[: len(costs)]).sum()} of {len(costs)}",
    ]


def veritas_costs(model, samples, free, low, high):
    with contextlib.redirect_stdout(io.StringIO()):
        trees = veritas.get_addtree(model, silent=True)
    trees = trees.negate_leaf_values()
    ranges = [veritas.Interval(a, np.nextafter(b, np.inf)) for a, b in zip(low, high, strict=True)]
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than = -1e-9
    config.stop_when_num_solutions_exceeds = 1

    deadline = time.perf_counter() + PATIENCE

    def evades(fixed, columns):
        if time.perf_counter() > deadline:
            raise TimeoutError
        box = fixed.copy()
        for column in columns:
            box[column] = ranges[column]
        search = config.get_search(trees, box)
        while search.steps(100) == veritas.StopReason.NONE:
            pass
        return search.num_solutions() > 0

    def cost(sample):
        fixed = [veritas.Interval.constant(value) for value in sample]
        subsets = (it for size in range(1, len(free) + 1) for it in combinations(free, size))
        return next((len(it) for it in subsets if evades(fixed, it)), np.inf)

    costs = []
    with contextlib.suppress(TimeoutError):
        for sample in samples:
            costs.append(cost(sample))
    return np.array(costs)
