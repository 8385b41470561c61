"""Whole commands in wall time: in one process, and by default, when they may take every core."""

import subprocess
import sys

from benchmarks.common import DATA, print_table, timed

JOBS = {
    "`audit`, digits": ["audit", "--example", "digits"],
    "`audit`, network and RBF SVM on Spambase": [
        "audit",
        DATA / "spambase.data",
        "--train",
        "mlp,rbf",
    ],
    "`harden`, SMS": ["harden", DATA / "smsspamcollection.zip"],
    "`probe`, digits": ["probe", "--example", "digits"],
}


def main():
    print_table(["Job", "Seconds in one process", "By default", "Speed-up"], map(row, JOBS))


def row(name):
    command = [sys.executable, "-m", "stockade", *JOBS[name], "--json"]
    (first, one), (second, every) = (
        timed(lambda it=it: subprocess.run(it, capture_output=True, check=True).stdout)
        for it in ([*command, "--jobs", "1"], command)
    )
    assert first == second, "the results differ"
    return name, f"{one:.1f}", f"{every:.1f}", f"{one / every:.2f}"
