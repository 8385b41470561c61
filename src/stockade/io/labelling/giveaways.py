"""Finds columns that alone predict the label. Most were filled in after the verdict."""

from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.formatting import quoted_list

# The share of malicious samples that a rule on one column flags, less the share of benign ones.
_SEPARATION = 0.98
_FEWEST_OF_A_CLASS = 5
_MOST_OF_A_CLASS = 10_000


def giveaway_warnings(samples: Any, is_malicious: Bools) -> tuple[str, ...]:
    """A warning on the columns of a frame or sparse matrix that give the label away, if any do."""
    classes = np.flatnonzero(is_malicious), np.flatnonzero(~is_malicious)
    if min(map(len, classes)) < _FEWEST_OF_A_CLASS:
        return ()
    bad, good = (rows[:: 1 + len(rows) // _MOST_OF_A_CLASS] for rows in classes)
    if isinstance(samples, pd.DataFrame):
        found = [name for name in samples if _separation(samples[name], bad, good) >= _SEPARATION]
    else:
        gap = _presence(samples[bad]).sub(_presence(samples[good]), fill_value=0).abs()
        found = sorted(gap.index[gap >= _SEPARATION].tolist())
    if not found:
        return ()
    subject = "Column {} alone predicts" if len(found) == 1 else "Each of the columns {} predicts"
    return (
        f"{subject.format(quoted_list(found))} the label. "
        "If a detector would not see such a column in use, leave it out with --drop.",
    )


def _presence(matrix: Any) -> Any:
    """The share of rows that have each column, for those that any has."""
    return pd.Series(matrix.indices[matrix.data != 0]).value_counts(sort=False) / matrix.shape[0]


def _separation(column: Any, bad: Ints, good: Ints) -> float:
    is_ordered = column.dtype.kind in "ifM"
    cells = column.iloc[np.concatenate([bad, good])]
    codes, values = pd.factorize(cells, sort=is_ordered, use_na_sentinel=False)
    gaps = _shares(codes[: len(bad)], len(values)) - _shares(codes[len(bad) :], len(values))
    # With nearly a value for each sample, picking values would separate any two classes.
    if len(values) <= min(len(bad), len(good)) / 2:
        return float(gaps.clip(min=0).sum())
    return float(np.abs(gaps.cumsum()).max()) if is_ordered else 0.0


def _shares(codes: Ints, count: int) -> Floats:
    return np.bincount(codes, minlength=count) / float(len(codes))
