"""Reads CatBoost's trees from its JSON export.

CatBoost knows a category only by a hash of its spelling. It splits on one such hash, or on a
counter: a statistic of the training rows that had the category.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Real
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Floats, Ints
from stockade.detectors.forest import LEAF, Forest, InputConversion, Tree
from stockade.detectors.libraries import catboost_counters as counters
from stockade.detectors.libraries.catboost_counters import EMPTY, MOST_COMBINATIONS, key_of
from stockade.detectors.libraries.catboost_unfolding import Column, JointSplit, PlainSplit, Unfolder
from stockade.detectors.libraries.damage import require, within

# How large all trees together may be: their combinations of values, and their unfolded nodes.
_MOST_LISTED, _MOST_NODES = 50_000_000, 3_000_000


def exported(model: Any, pool: Any = None) -> Any:
    """The model as a JSON document. None if it reads texts, or has a split at infinity."""
    from catboost import CatBoostError

    with TemporaryDirectory() as folder:
        try:
            model.save_model(str(path := Path(folder, "model.json")), format="json", pool=pool)
        except CatBoostError:
            return None
        return json.loads(path.read_bytes())


@dataclass(frozen=True)
class HashedCategories:
    """The categories of one column, as the keys that its counters know them by."""

    keys: pd.Index
    # Asking CatBoost for a hash takes milliseconds.
    _asked: dict[str, int] = field(default_factory=dict, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.keys)

    def places(self, values: Sequence[Any]) -> Ints:
        """Each value's place among the keys, or -1."""
        spellings = [spelled(it) for it in values]
        hashes = self._asked
        if new := [it for it in spellings if it is not None and it not in hashes]:
            hashes |= _hashes(new)
        keys = [EMPTY if it is None else key_of(hashes[it]) for it in spellings]
        return np.asarray(self.keys.get_indexer(np.array(keys, np.uint64)))


def spelled(value: Any) -> str | None:
    """The text that CatBoost hashes for a value, if it can be a category."""
    if isinstance(value, str | bytes):
        return value.decode() if isinstance(value, bytes) else str(value)
    is_whole = isinstance(value, Real | np.bool_) and float(value).is_integer()
    return str(int(value)) if is_whole else None


def _hashes(texts: list[str]) -> dict[str, int]:
    """CatBoost shows its hashes only when it exports a model together with samples."""
    from catboost import Pool

    pool = Pool([[it] for it in ("", *texts)], cat_features=[0], thread_count=1)
    listed = exported(_smallest_model(), pool)["features_info"]["cat_features_hash"]
    found = {it["value"]: it["hash"] for it in listed}
    # Of two texts with the same hash, it lists only one.
    for text in {*texts} - found.keys() if len(texts) > 1 else ():
        found |= _hashes([text])
    return found


@cache
def _smallest_model() -> Any:
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(1, silent=True, allow_writing_files=False, thread_count=1)
    return model.fit([["a"], ["b"]], [0, 1], cat_features=[0])


def hashed_categories(document: Any) -> dict[int, HashedCategories]:
    """By position, the categories that some split tells from unseen ones."""
    keys = counters.category_keys(document)
    return {
        it["flat_feature_index"]: HashedCategories(pd.Index(keys[it["feature_index"]]))
        for it in document["features_info"].get("categorical_features") or ()
    }


def forest_of(document: Any, names: Sequence[str]) -> Forest | None:
    """The trees, unless counters combine too many categories."""
    hashed = hashed_categories(document)
    if (splits := _splits(document, hashed)) is None:
        return None
    scale, biases = document["scale_and_bias"]
    outputs = np.size(biases) or 1
    if not (trees := _trees(document, outputs, splits, hashed)):
        return None
    conversion = InputConversion(single=True, hashed=hashed, names=tuple(names))
    bias = _margins(biases or 0, outputs)[0]
    return Forest([it.scaled(scale) for it in trees], float(bias), True, conversion)


def check_document(document: Any) -> None:
    """Require sizes and indices that agree."""
    info = document["features_info"]
    numbers, columns, counted = (
        info.get(it) or [] for it in ("float_features", "categorical_features", "ctrs")
    )
    for features in (numbers, columns):
        require(within([it["feature_index"] for it in features], len(features)))
    positions = sorted(it["flat_feature_index"] for it in numbers + columns)
    require(positions == list(range(len(positions))))
    count = sum(len(it.get("borders") or it.get("values") or ()) for it in numbers + columns)
    for counter in counted:
        count += len(counter["borders"])
        counters.table_of(document, counter)
        for part in counter["elements"]:
            require(within(part.get("cat_feature_index", ()), len(columns)))
            require(within(part.get("float_feature_index", ()), len(numbers)))
    for left, _, split, value in _shapes(document, np.size(document["scale_and_bias"][1]) or 1):
        require(len(value) == len(left) and np.isfinite(value).all())
        require(within(split[left != LEAF], count))


def _splits(
    document: Any, hashed: dict[int, HashedCategories]
) -> list[PlainSplit | JointSplit] | None:
    """All splits, in the order in which the trees number them. None if a counter is too large."""
    info = document["features_info"]
    splits: list[PlainSplit | JointSplit] = []
    tests: dict[tuple[str, int, Any], PlainSplit] = {}
    for column in info.get("float_features") or ():
        missing_left = not column["has_nans"] or column["nan_value_treatment"] != "AsTrue"
        for border in np.array(column["borders"] or (), np.float32).tolist():
            splits.append(test := PlainSplit(column["flat_feature_index"], missing_left, border))
            tests["float", column["feature_index"], border] = test
    columns, keys = {}, {}
    for column in info.get("categorical_features") or ():
        at, number = column["flat_feature_index"], column["feature_index"]
        columns[number], keys[number] = Column(at, len(hashed[at]) + 1), hashed[at].keys.to_numpy()
        for key in map(key_of, column.get("values") or ()):
            splits.append(test := PlainSplit(at, True, members=np.flatnonzero(keys[number] != key)))
            tests["cat", number, key] = test

    def axis_of(element: Any) -> PlainSplit | Column:
        if counters.is_column(element):
            return columns[element["cat_feature_index"]]
        if "border" in element:
            border = float(np.float32(element["border"]))
            return tests["float", element["float_feature_index"], border]
        return tests["cat", element["cat_feature_index"], key_of(element["value"])]

    for counter in info.get("ctrs") or ():
        if (values := counters.counter_values(document, counter, keys)) is None:
            return None
        axes = tuple(map(axis_of, counter["elements"]))
        for border in np.array(counter["borders"], np.float32):
            if len(axes) > 1:
                splits.append(JointSplit(axes, values > border))
            else:
                members = np.flatnonzero(values[:-1] <= border)
                splits.append(PlainSplit(axes[0].feature, values[-1] <= border, members=members))
    return splits


def _trees(
    document: Any, outputs: int, splits: list[Any], hashed: dict[int, HashedCategories]
) -> list[Tree] | None:
    """The trees, with those that have joint splits unfolded. None if they grow too large."""
    unfolder = Unfolder([Column(at, len(it) + 1) for at, it in hashed.items()])
    symmetric = document.get("oblivious_trees") or ()
    levels = [[splits[it["split_index"]] for it in tree["splits"] or ()] for tree in symmetric]
    joint = {at: its for at, its in enumerate(levels) if JointSplit in map(type, its)}
    sizes = [unfolder.combinations(it) for it in joint.values()]
    if max(sizes, default=0) > MOST_COMBINATIONS or sum(sizes) > _MOST_LISTED:
        return None
    trees, unfolded = [], 0
    for at, (left, right, split, value) in enumerate(_shapes(document, outputs)):
        if at in joint:
            left, right, used, leaf = unfolder.unfolded(joint[at])
            value = _margins(symmetric[at]["leaf_values"], outputs)[leaf] * (left == LEAF)
            if (unfolded := unfolded + len(left)) > _MOST_NODES:
                return None
        else:
            used = [None if it == LEAF else splits[it] for it in split.tolist()]
        trees.append(_tree(left, right, used, value))
    return trees


def _margins(values: Any, outputs: int) -> Floats:
    """Under a softmax the log-odds are the second class's value less the first's."""
    table = np.array(values, float).reshape(-1, outputs)
    return np.asarray(table[:, -1] - table[:, 0] if outputs > 1 else table[:, 0])


def _shapes(document: Any, outputs: int) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
    """For each tree, its nodes' children, the numbers of their splits, and their values."""
    for tree in document.get("oblivious_trees") or ():
        levels = np.array([it["split_index"] for it in tree["splits"] or ()], np.int64)
        # Each level has one split, and the first gives the lowest bit of a leaf's number.
        leaves = _margins(tree["leaf_values"], outputs).reshape((2,) * len(levels)).T.ravel()
        inner, ends = np.arange(len(leaves) - 1), np.full(len(leaves), LEAF)
        split = np.append(np.repeat(levels, 2 ** np.arange(len(levels))), ends)
        left, right = (np.append(2 * inner + side, ends) for side in (1, 2))
        yield left, right, split, np.append(np.zeros(len(inner)), leaves)
    for root in document.get("trees") or ():
        nodes, rows, values = [root], [], []
        for node in nodes:
            if "split" in node:
                rows.append((len(nodes), len(nodes) + 1, node["split"]["split_index"]))
                nodes += node["left"], node["right"]
            else:
                rows.append((LEAF, LEAF, LEAF))
            values.append(np.zeros(outputs) if "split" in node else np.ravel(node["value"]))
        left, right, split = np.array(rows, np.int64).T
        yield left, right, split, _margins(values, outputs)


def _tree(left: Ints, right: Ints, splits: list[PlainSplit | None], value: Floats) -> Tree:
    no_split = PlainSplit(LEAF, True)
    used = [it or no_split for it in splits]
    feature, threshold, missing_left = (
        np.array([*map(attrgetter(name), used)])
        for name in ("feature", "threshold", "missing_left")
    )
    categories = {node: it.members for node, it in enumerate(used) if it.members is not None}
    return Tree(left, right, feature, threshold, missing_left, value, categories)
