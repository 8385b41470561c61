"""`stockade harden` on three corpora over five seeds, timed beside `stockade audit`."""

import json
import subprocess
import sys
import tempfile

import numpy as np

from benchmarks.common import DATA, print_table, timed

SEEDS = range(5)
CORPORA = {
    "Enron": "enron-spam-preprocessed.tar.xz",
    "SpamAssassin": "spamassassin-public-corpus.tar.xz",
    "SMS": "smsspamcollection.zip",
}


def main():
    header = ["Hardness before", "After", "Gain", "Points lost", "Seconds", "Times audit"]
    print_table(["Data", *header], [[name, *measure(file)] for name, file in CORPORA.items()])


def measure(file):
    """The mean and range over the seeds. Hardness before is as found, and after as certified."""
    runs = [timed(lambda seed=seed: run("harden", file, seed)) for seed in SEEDS]
    _, audit = timed(lambda: run("audit", file, SEEDS[0]))
    found = [record["hardening"] for record, _ in runs]
    before, after = (np.array([it["hardness"][key] for it in found]) for key in ("before", "after"))
    lost = np.array([100 * it["loss"] for it in found])
    seconds = np.mean([seconds for _, seconds in runs])
    spreads = map(spread, (before, after, after / before, lost))
    return [*spreads, f"{seconds:.0f}", f"{seconds / audit:.1f}"]


def spread(figures):
    return f"{figures.mean():.1f} ({figures.min():.1f} to {figures.max():.1f})"


def run(command, file, seed):
    with tempfile.TemporaryDirectory() as out:
        options = ["--seed", str(seed), "--json", "--out", out]
        words = [sys.executable, "-m", "stockade", command, DATA / file, *options]
        # A loss over the limit exits 1, and is a figure like any other.
        return json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=False).stdout)
