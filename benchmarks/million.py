"""A linear model's audit on a million sparse rows and columns, with its JSON and report.

Each size is one whole process, which also makes the data.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks.common import ROOT, print_table
from benchmarks.processes import usage_of
from stockade import audit

SIZES = (100_000, 1_000_000)
VALUES_IN_A_ROW = 50


def main():
    print_table(["Rows and columns", "CPU seconds", "Peak memory"], map(measured, SIZES))


def measured(size):
    with tempfile.TemporaryDirectory() as out:
        seconds, peak = usage_of("-m", "benchmarks.million", size, out, folder=ROOT)
    return f"{size:,}", f"{seconds:.1f}", f"{peak:,.0f} MB"


def problem(size):
    """Binary rows in double precision. Half are malicious, and the model errs on a few."""
    random = np.random.default_rng(0)
    columns = random.integers(size, size=size * VALUES_IN_A_ROW, dtype=np.int32)
    starts = np.arange(size + 1, dtype=np.int32) * VALUES_IN_A_ROW
    X = sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(size, size))
    X.sum_duplicates()
    X.data[:] = 1
    model = LogisticRegression()
    model.coef_, model.intercept_ = random.normal(size=(1, size)), np.zeros(1)
    model.classes_, model.n_features_in_ = np.array([0, 1]), size
    return model, X, (model.decision_function(X) + random.normal(size=size) > 0).astype(int)


def run(size, out):
    result = audit(*problem(size))
    assert result.evasions.exact.all()
    result.to_json(out / "result.json")
    result.to_html(out / "report.html")


if __name__ == "__main__":
    run(int(sys.argv[1]), Path(sys.argv[2]))
