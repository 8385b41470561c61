"""Exact l1 costs for ReLU networks, beside OMLT's integer program solved by HiGHS."""

import time

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from benchmarks.common import OMLT_PYTHON, in_peer, print_table, timed
from benchmarks.pipelines.case import TABLES, public
from stockade import ThreatModel, evade

# By the sizes of the hidden layers. OMLT seldom finishes on the larger networks.
SAMPLES = {(16,): 12, (64,): 3, (32, 32): 3}
# Columns are continuous, and run from 0 to 1.
THREAT, BUDGET = ThreatModel("l1", low=0, high=1, step=0, cost=1), 0.5
SECONDS_FOR_OMLT = 10
EFFORT = 10
AGREEMENT = 1e-4


def main():
    header = ["Data", "Layers", "Exact", "OMLT's", "Widest difference", "CPU seconds", "OMLT's"]
    rows = (compare(data, layers) for data in TABLES for layers in SAMPLES)
    print_table([*header, "Times ours"], rows)


def compare(data, layers):
    X, y, malicious = public(data)
    to_unit_box = MinMaxScaler(clip=True).fit(X)
    X, malicious = to_unit_box.transform(X), to_unit_box.transform(malicious)
    model = make_pipeline(StandardScaler(), MLPClassifier(layers, random_state=0)).fit(X, y)
    samples = malicious[model.predict(malicious) == 1][: SAMPLES[layers]]

    def ours(samples):
        return evade(model, samples, THREAT, budget=BUDGET, effort=EFFORT, reference=X)

    ours(samples[:1])  # Loads the compiled code.
    found, seconds = timed(lambda: ours(samples), clock=time.process_time)
    given = {"samples": samples, "budget": BUDGET, "seconds": SECONDS_FOR_OMLT}
    omlt = in_peer(OMLT_PYTHON, "omlt_network.py", **given, **unscaled_layers(*model))
    costs, bounds = (np.minimum(it, BUDGET) for it in (found.cost, found.lower_bound))
    assert (bounds <= omlt["costs"] * (1 + AGREEMENT)).all()
    assert (omlt["bounds"] <= costs * (1 + AGREEMENT)).all()
    is_solved = omlt["costs"] <= omlt["bounds"] * (1 + AGREEMENT)
    differences = abs(costs / omlt["costs"] - 1)[is_solved & found.exact]
    return [
        data,
        layers,
        *(f"{it.sum()} of {len(samples)}" for it in (found.exact, is_solved)),
        f"{differences.max():.0e}" if len(differences) else "-",
        *(f"{it:.3g}" for it in (seconds, omlt["seconds"].sum())),
        f"{omlt['seconds'].sum() / seconds:.0f}",
    ]


def unscaled_layers(scaler, network):
    """The network's arrays, with the scaler folded into its first layer."""
    weights, biases = list(network.coefs_), list(network.intercepts_)
    weights[0] = weights[0] / scaler.scale_[:, None]
    biases[0] = biases[0] - scaler.mean_ @ weights[0]
    arrays = {f"weights{at}": it for at, it in enumerate(weights)}
    return arrays | {f"bias{at}": it for at, it in enumerate(biases)} | {"depth": len(weights)}
