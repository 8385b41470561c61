"""Add-only counts against an RBF SVM, beside secml's PGD-Exp, at budgets 0 to 30."""

import numpy as np
from sklearn.svm import SVC

from benchmarks.common import halves, in_secml, print_table, timed
from stockade import ThreatModel, evade

SAMPLES = 20
BUDGETS = np.arange(31)
# The feature-selection paper's usual C and gamma, the latter for counts rather than hundredths.
C, GAMMA = 256, 0.5 / 100**2
THREAT = ThreatModel("l1", high=100, step=1, direction="up")


def main():
    hidost = halves("hidost-path-counts-114.csv.gz")
    contagio = halves("contagio-ben.csv", "contagio-mal.csv")
    counts = [name for name in contagio[0].samples if name.startswith("count_")]
    rows = [
        ["Hidost, 114 counts", *compare(*hidost, hidost[0].samples.columns)],
        [f"Contagio, {len(counts)} counts", *compare(*contagio, counts)],
    ]
    header = ["Mean cost", "secml's", "Lower / higher", "Seconds", "secml's", "Times ours"]
    print_table(["Data", *header], rows)


def compare(seen, held_out, columns):
    random = np.random.default_rng(0)
    X, fresh = (part.samples[columns].to_numpy(float).clip(0, 100) for part in (seen, held_out))
    model = SVC(C=C, gamma=GAMMA).fit(X, seen.is_malicious)
    samples = random.permutation(fresh[held_out.is_malicious & model.predict(fresh)])[:SAMPLES]
    # Both get benign samples to start from.
    both = np.vstack([samples, random.permutation(X[~model.predict(X)])[:200]])

    found, seconds = timed(lambda: evade(model, both, THREAT, budget=BUDGETS[-1]), 9)
    given = {"X": X, "y": seen.is_malicious * 1, "samples": samples, "budgets": BUDGETS}
    secml = in_secml("secml_kernel.py", C=C, gamma=GAMMA, **given)
    np.testing.assert_allclose(secml["scores"], model.decision_function(samples), atol=0.02)
    ours, theirs = (np.minimum(it[:SAMPLES], BUDGETS[-1]) for it in (found.cost, secml["costs"]))
    return [
        *(f"{costs.mean():.2f}" for costs in (ours, theirs)),
        f"{(ours < theirs).sum()} / {(ours > theirs).sum()}",
        *(f"{time:.3g}" for time in (seconds, secml["seconds"])),
        f"{secml['seconds'] / seconds:.0f}",
    ]
