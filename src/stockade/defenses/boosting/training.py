"""Boosts on the clean rows, and on the worst that an attacker has made of each malicious one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from stockade._util.arrays import Floats
from stockade.defenses.boosting.attacker import Attacker
from stockade.defenses.boosting.growing import BinLayout, BinnedTrees, grow, margins_of
from stockade.defenses.boosting.table import TrainingTable

# The share of the columns that each tree may use. Evidence that is spread costs more to hide.
_OFFERED = 0.7


@dataclass(frozen=True)
class Booster:
    """The rounds of attack and training. Its fields are parameters of the classifier."""

    budget: float
    robustness: float
    monotone: bool
    n_estimators: int
    max_leaf_nodes: int
    learning_rate: float

    def train(self, table: TrainingTable, random: np.random.Generator) -> tuple[BinnedTrees, float]:
        """Trees and a bias, which add up to the log-odds of being malicious."""
        bins, is_malicious, weights = table.bins, table.is_malicious, table.weights
        attacker = Attacker(table, self.budget, random)
        columns, attacked = self._columns(table, attacker), attacker.rows
        bias = float(np.log(weights[is_malicious].sum() / weights[~is_malicious].sum()))
        trees = BinnedTrees.empty(self.n_estimators, self.max_leaf_nodes)
        rows, margins = np.vstack([bins, bins[attacked]]), np.full(len(bins), bias)
        for tree in range(self.n_estimators):
            rows[len(bins) :], lowest = attacker.worst()
            # Where evasion cannot be stopped, insisting would only cost accuracy.
            shares = self.robustness * expit(lowest)
            slopes = weights * _slopes(is_malicious, margins)
            slopes[attacked] *= 1 - shares
            under_attack = shares * weights[attacked] * _slopes(True, bias + lowest)
            columns.is_offered[:] = random.permutation(len(columns.sign)) < _OFFERED * len(
                columns.sign
            )
            grow(trees, tree, columns, rows, np.append(slopes, under_attack), self.learning_rate)
            margins += margins_of(trees, tree, tree + 1, bins)
            if self.robustness:
                attacker.answer(trees, tree + 1)
        return trees, bias

    def _columns(self, table: TrainingTable, attacker: Attacker) -> BinLayout:
        first = table.states.first
        is_category = np.isin(table.columns, list(table.categories))
        sign = np.zeros(len(is_category), np.int64)
        for at in np.flatnonzero(attacker.moves & ~is_category & self.monotone).tolist():
            sign[at] = _trend(table, at)
        return BinLayout(
            first, is_category, table.states.open[first[1:] - 1], sign, np.ones(len(sign), bool)
        )


def _trend(table: TrainingTable, column: int) -> int:
    """1 if the malicious rows lie above the cut that best parts the classes, else -1."""
    is_known = ~np.isnan(table.values[:, column])
    bins, weights = table.bins[is_known, column], table.weights[is_known]
    below = np.cumsum(np.bincount(bins, weights, 1))
    malicious = np.cumsum(np.bincount(bins, weights * table.is_malicious[is_known], 1))
    excess = malicious * below[-1] - malicious[-1] * below
    scores = excess / np.sqrt((below + 1) * (below[-1] - below + 1))
    return 1 if scores[np.abs(scores).argmax()] <= 0 else -1


def _slopes(is_malicious: Any, margins: Floats) -> Any:
    """How the logistic loss falls with the margin, and as the imaginary part its curvature."""
    chance = expit(margins)
    return is_malicious - chance + 1j * chance * (1 - chance)
