"""Reads ONNX's tree operators, old and new."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.forest import LEAF, Tree
from stockade.detectors.libraries.damage import require, within
from stockade.detectors.libraries.onnx.scaling import Scaling

TREE_OPERATORS = ("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor")
# In the order in which `TreeEnsemble` numbers them.
_MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER", "LEAF")
_LEQ, _LT, _GTE, _GT, _EQ, _NEQ, _MEMBER, _LEAF = range(len(_MODES))
# Each test for equality copies a branch, so a chain of them grows fast.
_MOST_COPIED_NODES = 200_000


@dataclass(frozen=True)
class Ensemble:
    """The nodes of all trees. Each of the `weights` is for one of the `leaves` and `targets`."""

    roots: Ints
    mode: Ints
    feature: Ints
    split: Floats
    if_true: Ints
    if_false: Ints
    missing_is_true: Bools
    members: dict[int, Floats]
    leaves: Ints
    targets: Ints
    weights: Floats

    def values(self, target: int) -> Floats:
        """What each node adds to this score."""
        weights = self.weights * (self.targets == target)
        return np.bincount(self.leaves, weights, len(self.mode)).astype(float)


def ensemble_in(operator: str, attributes: dict[str, Any]) -> Ensemble:
    """An operator's trees, checked for indices that lead outside them or in a circle."""
    it = _by_position(attributes) if operator == "TreeEnsemble" else _by_id(attributes)
    count, inner = len(it.mode), np.flatnonzero(it.mode != _LEAF)
    columns = (it.feature, it.split, it.if_true, it.if_false, it.missing_is_true)
    require(all(len(column) == count for column in columns) and within(it.mode, len(_MODES)))
    require(len(it.leaves) == len(it.targets) == len(it.weights) and (it.targets >= 0).all())
    parents, children = np.tile(inner, 2), np.append(it.if_true[inner], it.if_false[inner])
    require(within(np.concatenate([children, it.roots, it.leaves]), count))
    require((it.feature[inner] >= 0).all() and (parents != children).all())
    links = sparse.csr_array((np.ones(len(parents)), (parents, children)), (count, count))
    require(connected_components(links, connection="strong")[0] == count)
    return it


def _by_id(given: dict[str, Any]) -> Ensemble:
    """The older operators, which name each node by its tree and an id."""
    trees = given["nodes_treeids"]
    prefix = "class" if "class_ids" in given else "target"
    ids = pd.MultiIndex.from_arrays([trees, given["nodes_nodeids"]])
    require(ids.is_unique)

    def positions(trees: Ints, nodes: Ints) -> Ints:
        return np.asarray(ids.get_indexer(pd.MultiIndex.from_arrays([trees, nodes])))

    return Ensemble(
        roots=np.unique(trees, return_index=True)[1],
        mode=np.array([_MODES.index(it.removeprefix("BRANCH_")) for it in given["nodes_modes"]]),
        feature=given["nodes_featureids"],
        split=given["nodes_values"],
        if_true=positions(trees, given["nodes_truenodeids"]),
        if_false=positions(trees, given["nodes_falsenodeids"]),
        missing_is_true=given.get("nodes_missing_value_tracks_true", np.zeros(len(trees))) == 1,
        members={},
        leaves=positions(given[f"{prefix}_treeids"], given[f"{prefix}_nodeids"]),
        targets=given[f"{prefix}_ids"],
        weights=given[f"{prefix}_weights"],
    )


def _by_position(given: dict[str, Any]) -> Ensemble:
    """`TreeEnsemble`, whose leaves are listed apart. Here they follow the other nodes."""
    modes, weights = given["nodes_modes"].astype(np.int64), given["leaf_weights"]

    def padded(values: Any, filler: int = 0) -> Any:
        return np.append(values, np.full(len(weights), filler))

    def children(side: str) -> Any:
        at, is_leaf = given[f"nodes_{side}nodeids"], given[f"nodes_{side}leafs"] != 0
        require(within(at[~is_leaf], len(modes)) and within(at[is_leaf], len(weights)))
        return padded(at + len(modes) * is_leaf)

    require(within(given["tree_roots"], len(modes)) and within(modes, _LEAF))
    listed, testing = given.get("membership_values", np.zeros(0)), np.flatnonzero(modes == _MEMBER)
    sets = [it[~np.isnan(it)] for it in np.split(listed, np.flatnonzero(np.isnan(listed)))]
    return Ensemble(
        roots=given["tree_roots"],
        mode=padded(modes, _LEAF),
        feature=padded(given["nodes_featureids"]),
        split=padded(given["nodes_splits"]),
        if_true=children("true"),
        if_false=children("false"),
        missing_is_true=padded(given.get("nodes_missing_value_tracks_true", 0 * modes)) == 1,
        members={node: sets[at] for at, node in enumerate(testing.tolist())},
        leaves=len(modes) + np.arange(len(weights)),
        targets=given["leaf_targetids"],
        weights=weights.astype(float),
    )


def plain_trees(ensemble: Ensemble, values: Floats, scaling: Scaling) -> list[Tree] | None:
    """The trees with every test as "at most", on the graph's input. None if they grow too large."""
    nodes = _with_ordered_tests(ensemble, scaling.precision)
    left, _, feature, threshold, missing_left = map(np.array, zip(*nodes, strict=True))
    threshold[left >= 0] = scaling.raw_thresholds(feature[left >= 0], threshold[left >= 0])
    trees, room = [], len(nodes) + _MOST_COPIED_NODES
    for root in ensemble.roots.tolist():
        order = [root]
        for node in order:
            if nodes[node][0] != LEAF:
                order += nodes[node][:2]
            if len(order) > room:
                return None
        room -= len(order)
        at, is_split = np.array(order), left[order] >= 0
        second = 2 * np.cumsum(is_split)
        sides = np.where(is_split, second - 1, LEAF), np.where(is_split, second, LEAF)
        own = np.where(is_split, 0, values[np.where(is_split, 0, at)])
        trees.append(Tree(*sides, feature[at], threshold[at], missing_left[at], own))
    return trees


def _with_ordered_tests(it: Ensemble, precision: Any) -> list[tuple[int, int, int, float, bool]]:
    """Each node as `Tree` has it. Tests for equality add nodes at the end, and share children."""
    with np.errstate(over="ignore"):
        splits = it.split.astype(precision).astype(float)
    # No comparison holds for NaN, but "not equal" does.
    missing = it.missing_is_true | (it.mode == _NEQ)
    is_turned, is_leaf = np.isin(it.mode, (_GTE, _GT, _NEQ)), it.mode == _LEAF
    columns = (
        np.select([is_leaf, is_turned], [LEAF, it.if_false], it.if_true),
        np.where(is_turned, it.if_true, it.if_false),
        np.where(is_leaf, 0, it.feature),
        np.where(np.isin(it.mode, (_LT, _GTE)), np.nextafter(splits, -np.inf), splits),
        missing != is_turned,
    )
    nodes = list(zip(*(column.tolist() for column in columns), strict=True))
    for at in np.flatnonzero(np.isin(it.mode, (_EQ, _NEQ, _MEMBER))).tolist():
        equal, other, feature, split, missing_is_equal = nodes[at]
        above = other
        for member in np.unique(it.members.get(at, split)).astype(float)[::-1]:
            nodes.append((equal, above, feature, member, True))
            under = np.nextafter(member, -np.inf)
            nodes.append((other, len(nodes) - 1, feature, under, not missing_is_equal))
            above = len(nodes) - 1
        nodes[at] = (other, other, feature, split, True) if above == other else nodes[above]
    return nodes
