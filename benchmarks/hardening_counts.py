"""`harden` on add-only keyword counts of PDFs, over three splits."""

from collections import Counter

import numpy as np

from benchmarks.common import DATA, print_table
from benchmarks.hardening import spread
from stockade import ThreatModel, harden
from stockade.io.read import read_dataset

THREAT = ThreatModel("l1", step=1, direction="up")


def main():
    hidost = read_dataset([DATA / "hidost-path-counts-114.csv.gz"])
    contagio = read_dataset([DATA / "contagio-ben.csv", DATA / "contagio-mal.csv"])
    rows = [
        ["Hidost", *measure(hidost.samples, hidost.is_malicious)],
        ["Contagio", *measure(contagio.samples.filter(like="count_"), contagio.is_malicious)],
    ]
    header = ["Hardness before", "After", "Points lost", "Gain of the means", "Chosen"]
    print_table(["Data", *header], rows)


def measure(X, y):
    runs = [harden(X, y, threat=THREAT, random_state=seed) for seed in range(3)]
    figures = np.array([(*it.hardness, 100 * it.loss) for it in runs]).T
    chosen = Counter(it.chosen.defence for it in runs).most_common()
    return [
        *map(spread, figures),
        f"{figures[1].mean() / figures[0].mean():.1f}",
        ", ".join(f"{name} {count}" for name, count in chosen),
    ]
