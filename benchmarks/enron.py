"""All of Enron from archive to report, beside a script that only reads, vectorises and fits."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.common import DATA, PEERS, print_table

ROUNDS = 3


def main():
    archive = DATA / "enron-spam-preprocessed.tar.xz"
    with tempfile.TemporaryDirectory() as out:
        audit = ["-m", "stockade", "audit", archive, "--out", out, "--jobs", "1"]
        commands = {
            "Plain script": [PEERS / "plain_script.py", archive],
            "`stockade audit --no-tricks`": [*audit, "--no-tricks"],
            "`stockade audit`": audit,
        }
        # Taking turns spreads any other load on the machine over both.
        rounds = [[run(command) for command in commands.values()] for _ in range(ROUNDS)]
    medians = np.median(rounds, axis=0)
    print_table(
        ["Program", "Seconds", "Times the script", "CPU seconds", "Peak memory"],
        [
            [
                name,
                f"{seconds:.1f}",
                f"{seconds / medians[0, 0]:.2f}",
                f"{cpu:.1f}",
                f"{megabytes:.0f} MB",
            ]
            for name, (seconds, cpu, megabytes) in zip(commands, medians, strict=True)
        ],
    )


def run(arguments):
    """A process's seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{arguments} failed"
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
