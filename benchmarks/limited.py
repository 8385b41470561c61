"""Audits of LightGBM with limited knowledge, beside those with perfect knowledge, in CPU time."""

import time

from lightgbm import LGBMClassifier

from benchmarks import url_task
from benchmarks.common import halves, print_table, timed
from stockade import ThreatModel, audit, workers


def main():
    rows = []
    for name, (X, fresh, y, truth) in tables().items():
        model = LGBMClassifier(verbose=-1, n_jobs=1).fit(X, y)
        rows += [[name, f"`{norm}`", *compare(model, fresh, truth, norm)] for norm in ("l0", "l1")]
    header = ["Seconds, perfect", "Limited", "Ratio", "Hardness, perfect", "Limited", "Ratio"]
    print_table(["Data", "Norm", *header], rows)


def tables():
    """The training and held-out samples of each table, and then the labels of each."""
    read = {
        "Spambase": halves("spambase.data"),
        "Phishing": halves("phishing-websites.arff", malicious="-1"),
    }
    return {
        name: (seen.samples, held.samples, seen.is_malicious, held.is_malicious)
        for name, (seen, held) in read.items()
    } | {"URLs": url_task.split()}


def compare(model, X, y, norm):
    def audited(**options):
        with workers(jobs=1):
            return audit(model, X, y, ThreatModel(norm), **options)

    audited(knowledge="limited", surrogate_draws=1, effort=0.01)  # Loads the compiled code.
    perfect, least = timed(audited, clock=time.process_time)
    limited, seconds = timed(lambda: audited(knowledge="limited"), clock=time.process_time)
    pairs = (least, seconds), (perfect.hardness, limited.hardness)
    return [f"{it:.2f}" for a, b in pairs for it in (a, b, b / a)]
