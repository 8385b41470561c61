"""The training samples as distinct rows of numbers, with what an attacker may do to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.trees.layout import States
from stockade.defenses.boosting.bins import MOST_CATEGORIES, binned, cuts_for, dense_columns
from stockade.defenses.boosting.prices import TrainingPrices
from stockade.defenses.filters import information_gain
from stockade.detectors.forest import InputConversion
from stockade.detectors.libraries.base import Categories
from stockade.samples.containers import plain
from stockade.threat.containers.base import Container
from stockade.threat.containers.wrapping import container_of
from stockade.threat.limits import ColumnLimits, Limits
from stockade.threat.model import ThreatModel

_MOST_COLUMNS = 500
# Among too many categories, one needs this many rows to be named in the model.
# That leaves out identifiers.
_FEWEST_IN_CATEGORY = 5


@dataclass(frozen=True)
class TrainingTable:
    """Distinct rows, in the `columns` that may be split on. A category's value is its code.

    `cuts`, `limits` and `states` are for those columns, and `states` describe their bins.
    """

    values: Floats
    is_malicious: Bools
    weights: Floats
    columns: Ints
    categories: Categories
    cuts: list[Floats]
    limits: ColumnLimits
    states: States
    usual_budget: float

    @classmethod
    def of(
        cls, X: Any, is_malicious: Bools, weights: Floats, threat: ThreatModel | None
    ) -> "TrainingTable":
        table = container_of(X, dict.fromkeys(range(X.shape[1]), False))
        categories = _common_categories(table, weights)
        numbers = InputConversion(codes=categories).numbers(X)
        columns = _most_informative(numbers, is_malicious, weights)
        values = dense_columns(numbers, columns)
        # Copies become one row, so a weight is the same as so many copies, in any order.
        hashes = pd.util.hash_pandas_object(pd.DataFrame(values).assign(y=is_malicious), False)
        _, rows, copies = np.unique(hashes, return_index=True, return_inverse=True)
        values, weights = values[rows], np.bincount(copies, weights).astype(float)
        cuts: list[Any] = [
            np.arange(len(categories[at]) - 1) + 0.5 if at in categories else cuts_for(it, weights)
            for at, it in zip(columns.tolist(), values.T, strict=True)
        ]
        prices = TrainingPrices.of(table, threat)
        states = _states(table, prices.limits, categories, columns, cuts)
        spans = np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values))
        attack = prices.shared.take(columns), states, prices.usual_budget(columns, spans)
        return cls(values, is_malicious[rows], weights, columns, categories, cuts, *attack)

    @cached_property
    def bins(self) -> Any:
        return binned(self.values, self.cuts)


def _common_categories(table: Container, weights: Floats) -> Categories:
    """For each column that holds no numbers, the values to tell apart. A date has none."""
    found: Categories = {at: [] for at, it in enumerate(table.dtypes) if it.kind in "mM"}
    for at in table.labels.keys() - found.keys():
        codes = dense_columns(table.numbers, np.array([at]))[:, 0]
        counts = np.bincount(np.nan_to_num(codes + 1).astype(int), weights / weights.mean())[1:]
        common = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
        if len(counts) > MOST_CATEGORIES:
            common = common[counts[common] >= _FEWEST_IN_CATEGORY]
        found[at] = [plain(table.labels[at][it]) for it in np.sort(common)]
    return found


def _most_informative(numbers: Any, is_malicious: Bools, weights: Floats) -> Ints:
    if numbers.shape[1] <= _MOST_COLUMNS:
        return np.arange(numbers.shape[1])
    filled = sparse.csr_array(numbers, copy=True)
    filled.data = np.nan_to_num(filled.data)
    gains = information_gain(filled, is_malicious, weights)
    return np.sort(np.argsort(-gains, kind="stable")[:_MOST_COLUMNS])


def _states(
    table: Container, limits: Limits, categories: Categories, columns: Ints, cuts: list[Floats]
) -> States:
    least, most, is_open = [], [], []
    for at, its_cuts in zip(columns.tolist(), cuts, strict=True):
        least.append([-np.inf, *np.nextafter(its_cuts, np.inf), np.nan])
        most.append([*its_cuts, np.inf, np.nan])
        allowed = np.full(len(its_cuts) + 2, not limits.is_category[at])
        allowed[-1], choices = limits.blankable[at], limits.choices.get(at, np.empty(0))
        if at in table.labels:
            # Any other category shares the bin of the gaps.
            chosen = [table.labels[at][int(it)] for it in choices]
            allowed[pd.Index(categories[at], object).get_indexer(chosen)] = True
            allowed[-1] |= limits.undeclared.values[at]
        else:
            allowed[np.searchsorted(its_cuts, choices)] = True
        is_open.append(allowed)
    first = np.cumsum([0, *map(len, least)])
    return States(first, np.concatenate(least), np.concatenate(most), np.concatenate(is_open))
