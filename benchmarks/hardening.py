"""`stockade harden` on three corpora over five seeds, with the tricks, timed beside `audit`."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, print_table
from benchmarks.processes import usage_of

SEEDS = range(int(os.environ.get("SEEDS", 5)))
CORPORA = {
    "Enron": "enron-spam-preprocessed.tar.xz",
    "SpamAssassin": "spamassassin-public-corpus.tar.xz",
    "SMS": "smsspamcollection.zip",
}


def main():
    header = ["Hardness before", "After", "Gain", "Points lost", "CPU seconds", "Times audit"]
    runs = {name: [run("harden", file, seed) for seed in SEEDS] for name, file in CORPORA.items()}
    print_table(["Data", *header], [[name, *measure(name, runs[name])] for name in CORPORA])
    print()
    columns = [under_tricks([record for record, _ in it]) for it in runs.values()]
    rows = [[trick, *(it.get(trick, "") for it in columns)] for trick in columns[0]]
    print_table(["Percent detected", *CORPORA], rows)


def under_tricks(records):
    """For each trick, the baseline's mean detection, and the hardened model's with its range."""

    def rates(model, trick, key="detection_rate"):
        return np.array([100 * it["models"][model]["tricks"][trick][key] for it in records])

    clean = [
        np.array([100 * it["models"][at]["detection_rate"][0] for it in records]) for at in (0, 1)
    ]
    pairs = {
        "No trick": clean,
        "padding, certified": [rates(at, "padding", "certified_rate") for at in (0, 1)],
        **{it: (rates(0, it), rates(1, it)) for it in records[0]["models"][1]["tricks"]},
    }
    return {name: f"{was.mean():.1f}, then {spread(now)}" for name, (was, now) in pairs.items()}


def measure(name, runs):
    """The mean and range over the seeds. Hardness before is as found, and after as certified."""
    _, audit = run("audit", CORPORA[name], SEEDS[0])
    found = [record["hardening"] for record, _ in runs]
    before, after = (np.array([it["hardness"][key] for it in found]) for key in ("before", "after"))
    lost = np.array([100 * it["loss"] for it in found])
    seconds = np.mean([seconds for _, seconds in runs])
    spreads = map(spread, (before, after, after / before, lost))
    return [*spreads, f"{seconds:.0f}", f"{seconds / audit:.1f}"]


def spread(figures):
    return f"{figures.mean():.1f} ({figures.min():.1f} to {figures.max():.1f})"


def run(command, file, seed):
    """The command's JSON, and its CPU seconds."""
    with tempfile.TemporaryDirectory() as out:
        words = ["-m", "stockade", command, DATA / file, "--seed", seed, "--out", out]
        # A loss over the limit exits 1, and is a figure like any other.
        seconds, _ = usage_of(*words, folder=out, statuses=(0, 1))
        return json.loads(Path(out, "result.json").read_text()), seconds
