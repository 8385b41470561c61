"""Small boosted trees as bare arrays, which any version of any library can store."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from stockade._util.arrays import Floats, Ints
from stockade._util.errors import InputError
from stockade.defenses.boosting.bins import binned, cuts_for
from stockade.detectors.detector import Detector

_DAMAGED = "the trees of the second model are damaged"
_MOST_CUTS = 254


@dataclass(frozen=True)
class StoredTrees:
    """Call them on a matrix for the log-odds that each row is an attack."""

    roots: Ints
    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    value: Floats

    @classmethod
    def between(cls, innocent: Floats, attacks: Floats, seed: int) -> "StoredTrees":
        sizes, inputs = np.array([len(innocent), len(attacks)]), np.vstack([innocent, attacks])
        is_attack, weights = np.repeat([False, True], sizes), np.repeat(sizes.mean() / sizes, sizes)
        # scikit-learn takes many times longer to bin weighted samples than to grow the trees.
        cuts = [cuts_for(column, weights, _MOST_CUTS) for column in inputs.T]
        model = HistGradientBoostingClassifier(
            learning_rate=0.1,
            max_iter=100,
            max_leaf_nodes=8,
            min_samples_leaf=5,
            l2_regularization=1,
            max_features=0.2,
            early_stopping=False,
            random_state=seed,
        )
        with threadpool_limits(1):
            forest = Detector(model.fit(binned(inputs, cuts), is_attack, weights)).forest
        assert forest is not None
        tree, roots = forest.nodes
        roots, left, right = (it.astype(np.int64) for it in (roots, tree.left, tree.right))
        thresholds = np.zeros(len(left))
        for node in np.flatnonzero(left >= 0):
            thresholds[node] = cuts[tree.feature[node]][int(tree.threshold[node])]
        return cls(roots, left, right, tree.feature, thresholds, tree.value.astype(float))

    def __call__(self, inputs: Floats) -> Floats:
        from stockade.attacks.solvers.projected_trees.cells import leaf_sums

        nodes = self._nodes
        if self._width > inputs.shape[1]:
            raise InputError(_DAMAGED)
        return leaf_sums(nodes, inputs)

    @cached_property
    def _width(self) -> int:
        return int(self.feature[self.left >= 0].max(initial=-1)) + 1

    @cached_property
    def _nodes(self) -> Any:
        """Checked, since they may come from a file and compiled code follows them blindly."""
        from stockade.attacks.solvers.projected_trees.cells import Nodes

        arrays = self.left, self.right, self.feature, self.threshold, self.value
        inner, count = np.flatnonzero(self.left >= 0), len(self.left)
        if any(it.shape != (count,) for it in arrays) or self.roots.ndim != 1:
            raise InputError(_DAMAGED)
        links = np.concatenate([self.roots, self.left[inner], self.right[inner]])
        floors = np.concatenate([np.full(len(self.roots), -1), inner, inner])
        if ((links <= floors) | (links >= count)).any() or (self.feature[inner] < 0).any():
            raise InputError(_DAMAGED)
        return Nodes(self.roots, *arrays)
