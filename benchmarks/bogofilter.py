"""An audit of bogofilter, trained on 1,000 mails of the SpamAssassin corpus, on 400 others."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import halves, print_table, timed
from stockade import audit
from stockade.filters import Bogofilter

TRAINED_ON, EXAMINED = 500, 200  # Of each class.
CHANGES = [0, 5, 10, 20, 50]


def main():
    seen, held_out = halves("spamassassin-public-corpus.tar.xz", raw_mail=True)
    ham, spam = (drawn(held_out, is_spam, EXAMINED) for is_spam in (False, True))
    with tempfile.TemporaryDirectory() as folder:
        model, labels = trained(seen, Path(folder)), ["ham"] * len(ham) + ["spam"] * len(spam)
        result, seconds = timed(lambda: audit(model, ham + spam, labels, good_words=["indicative"]))
    (words,) = result.good_words
    curves = {
        "The most ham-indicative words": words.detection_rate[np.isin(words.words_added, CHANGES)],
        "The search": result.detection_rate[CHANGES],
    }
    rows = [[name, *(f"{it:.1%}" for it in rates)] for name, rates in curves.items()]
    print_table(["Spam detected after so many changes", *map(str, CHANGES)], rows)
    print()
    tricks = result.tricks.values()
    rates = [f"{it.detection_rate:.1%}" for it in tricks]
    print_table([f"`{it.name}`" for it in tricks], [rates])
    print(f"\n{result.evasions.queries:,} queries in all, and {seconds:.0f} seconds.")


def drawn(data, is_spam, count):
    rows = np.random.default_rng(0).permutation(np.flatnonzero(data.is_malicious == is_spam))
    return [data.samples[row] for row in rows[:count]]


def trained(data, folder):
    for flag, is_spam in (("-n", False), ("-s", True)):
        for message in drawn(data, is_spam, TRAINED_ON):
            command = ["bogofilter", "-c", os.devnull, "-d", folder, flag]
            subprocess.run(command, input=message, check=True)
    return Bogofilter(folder, os.devnull)
