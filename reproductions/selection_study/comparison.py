"""Means over the repeats, and t-tests between the two kinds of selection."""

import warnings

import pandas as pd
from scipy.stats import ttest_ind

from reproductions.selection_study.design import ADVERSARIAL, ORDINARY

LEVEL = 0.05


def compare(measurements: pd.DataFrame) -> pd.DataFrame:
    """For each thing measured: both means, their standard deviations (`_sd`) and `p`."""
    keys = ["measure", "knowledge", "size", "budget"]
    rows = []
    for key, group in measurements.groupby(keys, dropna=False):
        row = dict(zip(keys, key, strict=True))
        values = {name: group.value[group.selection == name] for name in (ORDINARY, ADVERSARIAL)}
        for name, it in values.items():
            row |= {name: it.mean(), f"{name}_sd": it.std()}
        # One repeat, or two curves that lie at 0, give NaN, which counts as not significant.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            rows.append(row | {"p": ttest_ind(*values.values()).pvalue})
    return pd.DataFrame(rows)


def significant_budgets(curve: pd.DataFrame, winner: str) -> list[int]:
    """The budgets at which this kind of selection detects significantly more than the other."""
    is_ahead = curve[winner] > curve[[ORDINARY, ADVERSARIAL]].min(axis=1)
    return curve.budget[is_ahead & (curve.p < LEVEL)].astype(int).tolist()
