"""`stockade harden` with its defaults on three corpora, timed beside `stockade audit`."""

import json
import subprocess
import sys
import tempfile

from benchmarks.common import DATA, print_table, timed

CORPORA = {
    "Enron": "enron-spam-preprocessed.tar.xz",
    "SpamAssassin": "spamassassin-public-corpus.tar.xz",
    "SMS": "smsspamcollection.zip",
}


def main():
    header = [
        "Hardness before",
        "After",
        "Certified",
        "Gain",
        "Points lost",
        "Seconds",
        "Times audit",
    ]
    print_table(["Data", *header], [[name, *measure(file)] for name, file in CORPORA.items()])


def measure(file):
    (_, audit), (record, harden) = (
        timed(lambda it=it: run(it, file)) for it in ("audit", "harden")
    )
    before, after = record["models"]
    lost = before["detection_at_fpr"]["value"] - after["detection_at_fpr"]["value"]
    figures = before["hardness"], after["hardness"], after["certified_hardness"]
    gain = after["hardness"] / before["hardness"]
    return [f"{it:.2f}" for it in (*figures, gain, 100 * lost, harden, harden / audit)]


def run(command, file):
    with tempfile.TemporaryDirectory() as out:
        words = [sys.executable, "-m", "stockade", command, DATA / file, "--json", "--out", out]
        return json.loads(subprocess.check_output(words))
