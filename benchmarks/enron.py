"""All of Enron from archive to report, beside a script that only reads, vectorises and fits."""

import os
import subprocess
import sys
import tempfile

import numpy as np

from benchmarks.common import DATA, PEERS, print_table, timed

ROUNDS = 3


def main():
    archive = DATA / "enron-spam-preprocessed.tar.xz"
    with tempfile.TemporaryDirectory() as out:
        commands = {
            "Plain script": [PEERS / "plain_script.py", archive],
            "`stockade audit`": ["-m", "stockade", "audit", archive, "--out", out],
        }
        # Taking turns spreads any other load on the machine over both.
        rounds = [[run(command) for command in commands.values()] for _ in range(ROUNDS)]
    medians = np.median(rounds, axis=0)
    print_table(
        ["Program", "Seconds", "Times the script", "Peak memory"],
        [
            [name, f"{seconds:.1f}", f"{seconds / medians[0, 1]:.2f}", f"{megabytes:.0f} MB"]
            for name, (megabytes, seconds) in zip(commands, medians, strict=True)
        ],
    )


def run(arguments):
    def peak_megabytes():
        process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, f"{arguments} failed"
        return usage.ru_maxrss / 1024

    return timed(peak_megabytes)
