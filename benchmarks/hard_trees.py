"""Tree models where an evasion takes many changes, so that proofs may run out of work."""

import numpy as np

from benchmarks.common import halves, print_table, timed
from benchmarks.trees import MODELS
from stockade import ThreatModel, evade

SAMPLES = 100


def main():
    spambase = halves("spambase.data")
    contagio = halves("contagio-ben.csv", "contagio-mal.csv")
    counts = [name for name in contagio[0].samples if name.startswith("count_")]
    cases = {
        "Spambase, `l1`": (spambase, spambase[0].samples.columns, ThreatModel("l1")),
        "Contagio, add-only": (contagio, counts, ThreatModel("l1", step=1, direction="up")),
    }
    rows = [
        [case, name, *measure(make(), *parts, columns, threat)]
        for case, (parts, columns, threat) in cases.items()
        for name, make in MODELS.items()
    ]
    header = ["Exact", "Unknown", "Hardness", "Certified", "Gap", "Seconds"]
    print_table(["Data", "Model", *header], rows)


def measure(model, seen, held_out, columns, threat):
    X = seen.samples[columns].to_numpy(float)
    model.fit(X, seen.is_malicious)
    samples = held_out.samples[columns][held_out.is_malicious].to_numpy(float)
    samples = np.random.default_rng(0).permutation(samples[model.predict(samples) == 1])[:SAMPLES]
    found, seconds = timed(lambda: evade(model, samples, threat, reference=X))
    upper, lower = (np.minimum(it, found.budget).mean() for it in (found.cost, found.lower_bound))
    unknown = (found.status == "unknown").sum()
    gap = f"{1 - lower / upper:.1%}"
    return (
        f"{found.exact.mean():.0%}",
        unknown,
        f"{upper:.3g}",
        f"{lower:.3g}",
        gap,
        f"{seconds:.1f}",
    )
