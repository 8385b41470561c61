"""The trees of a model of many classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade.detectors.forest import Forest, InputConversion, Tree
from stockade.detectors.rounding import is_short

_NEARLY_TIED = 1e-6


@dataclass(frozen=True)
class ClassForest:
    """Trees whose `value` has a column for each class. A class's score is its bias plus its leaves.

    The scores are probabilities unless `is_log_odds`. If it `is_plain_mean`, the library adds up
    the trees' own probabilities and then divides.
    """

    trees: Sequence[Tree]
    biases: Floats
    is_log_odds: bool
    conversion: InputConversion
    is_plain_mean: bool = False

    @classmethod
    def boosted(
        cls, trees: Iterable[tuple[Tree, int]], biases: Floats, conversion: InputConversion
    ) -> "ClassForest":
        """From plain trees, each with the one class to whose log-odds it adds."""
        units = np.eye(len(biases))
        wide = [replace(tree, value=np.outer(tree.value, units[owner])) for tree, owner in trees]
        return cls(wide, biases, True, conversion)

    @cached_property
    def values(self) -> Floats:
        """What each node of `Forest.nodes` adds to each class. Only leaves add anything."""
        return np.concatenate([it.value * (it.left < 0)[:, None] for it in self.trees])

    @cached_property
    def rounds(self) -> Bools | None:
        """The leaves at which rounding may decide a tie. None where that is not known."""
        if len(self.trees) == 1 and not self.is_log_odds:
            behind = self.values.max(axis=1, keepdims=True) - self.values
            return np.asarray(((behind > 0) & (behind < _NEARLY_TIED)).any(axis=1))
        shares = np.round(self.values * len(self.trees), 14)
        return np.asarray(~is_short(shares).all(axis=1)) if self.is_plain_mean else None

    def mixed(self, weights: Floats) -> Forest:
        """The forest whose margin is this weighted sum of the classes' scores."""
        trees = [replace(tree, value=tree.value @ weights) for tree in self.trees]
        return Forest(trees, float(self.biases @ weights), self.is_log_odds, self.conversion)
