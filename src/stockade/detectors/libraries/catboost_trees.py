"""Reads CatBoost's trees from its JSON export.

CatBoost knows a category only by a hash of its spelling. It splits on one such hash, or on a
counter: a statistic of the training rows that had the category.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Floats, Ints
from stockade.detectors.forest import LEAF, Forest, InputConversion, Tree
from stockade.detectors.libraries.damage import require, within

# A counter's table multiplies a hash by this, twice. It marks its empty places with all ones.
_MIXER, _EMPTY = 0x4906BA494954CB65, 2**64 - 1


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

    def __len__(self) -> int:
        return len(self.keys)

    def places(self, values: Sequence[Any]) -> Ints:
        """Each value's place among the keys, or -1."""
        spellings = [spelled(it) for it in values]
        hashes = _hashes([it for it in spellings if it is not None])
        keys = [_EMPTY if it is None else _key(hashes[it]) for it in spellings]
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


def _key(hashed: int) -> int:
    signed = (hashed + 2**31) % 2**32 - 2**31
    return signed * _MIXER * _MIXER % 2**64


def combines_columns(document: Any) -> bool:
    return any(len(it["elements"]) > 1 for it in document["features_info"].get("ctrs") or ())


def hashed_categories(document: Any) -> dict[int, HashedCategories]:
    """By position, the categories that a split on that column alone tells from unseen ones."""
    info = document["features_info"]
    columns = info.get("categorical_features") or ()
    keys = {it["feature_index"]: {*map(_key, it.get("values") or ())} for it in columns}
    for counter in info.get("ctrs") or ():
        if len(counter["elements"]) == 1:
            keys[counter["elements"][0]["cat_feature_index"]] |= {*_table(document, counter)}
    return {
        it["flat_feature_index"]: HashedCategories(
            pd.Index(sorted(keys[it["feature_index"]]), dtype=np.uint64)
        )
        for it in columns
    }


def forest_of(document: Any, names: Sequence[str]) -> Forest | None:
    """The trees, unless a counter combines columns."""
    if combines_columns(document):
        return None
    hashed = hashed_categories(document)
    splits = list(_splits(document, hashed))
    scale, biases = document["scale_and_bias"]
    outputs = np.size(biases) or 1
    trees = [_tree(*it, splits).scaled(scale) for it in _shapes(document, outputs)]
    conversion = InputConversion(single=True, hashed=hashed, names=tuple(names))
    bias = _margins(biases or 0, outputs)[0]
    return Forest(trees, float(bias), True, conversion) if trees else None


def check_document(document: Any) -> None:
    """Require sizes and indices that agree."""
    info = document["features_info"]
    numbers, columns, counters = (
        info.get(it) or [] for it in ("float_features", "categorical_features", "ctrs")
    )
    for features in (numbers, columns):
        require(within([it["feature_index"] for it in features], len(features)))
    positions = sorted(it["flat_feature_index"] for it in numbers + columns)
    require(positions == list(range(len(positions))))
    count = sum(len(it.get("borders") or it.get("values") or ()) for it in numbers + columns)
    for counter in counters:
        count += len(counter["borders"])
        _table(document, counter)
        for part in counter["elements"]:
            require(within(part.get("cat_feature_index", ()), len(columns)))
            require(within(part.get("float_feature_index", ()), len(numbers)))
    for left, _, split, value in _shapes(document, np.size(document["scale_and_bias"][1]) or 1):
        require(len(value) == len(left) and np.isfinite(value).all())
        require(within(split[left != LEAF], count))


@dataclass(frozen=True)
class _Split:
    """What goes left: numbers up to a threshold, or some categories. Unseen ones are missing."""

    feature: int
    missing_left: bool
    threshold: float = 0.0
    members: Ints | None = None


def _splits(document: Any, hashed: dict[int, HashedCategories]) -> Iterator[_Split]:
    """All splits, in the order in which the trees number them."""
    info, positions = document["features_info"], {}
    for column in info.get("float_features") or ():
        missing_left = not column["has_nans"] or column["nan_value_treatment"] != "AsTrue"
        for border in np.array(column["borders"] or (), np.float32).tolist():
            yield _Split(column["flat_feature_index"], missing_left, border)
    for column in info.get("categorical_features") or ():
        at = positions[column["feature_index"]] = column["flat_feature_index"]
        for value in column.get("values") or ():
            yield _Split(at, True, members=np.flatnonzero(hashed[at].keys != _key(value)))
    for counter in info.get("ctrs") or ():
        at = positions[counter["elements"][0]["cat_feature_index"]]
        values = _counter_values(document, counter, [*hashed[at].keys.tolist(), _EMPTY])
        for border in np.array(counter["borders"], np.float32):
            yield _Split(at, values[-1] <= border, members=np.flatnonzero(values[:-1] <= border))


def _table(document: Any, counter: Any) -> dict[int, list[float]]:
    """A counter's statistics for each key."""
    record = document["ctr_data"][counter["identifier"]]
    cells, stride = record["hash_map"], record["hash_stride"]
    require(stride > 1 and len(cells) % stride == 0)
    rows = ((int(cells[at]), cells[at + 1 : at + stride]) for at in range(0, len(cells), stride))
    return {key: statistics for key, statistics in rows if key != _EMPTY}


def _counter_values(document: Any, counter: Any, keys: list[int]) -> Any:
    """The counter of each key, worked out in single precision as CatBoost does."""
    record, table = document["ctr_data"][counter["identifier"]], _table(document, counter)
    unseen, target = [0] * (record["hash_stride"] - 1), counter["target_border_idx"]
    counts = np.array([table.get(key, unseen) for key in keys], float)
    if counter["ctr_type"] == "Borders":
        part, whole = counts[:, target + 1 :].sum(axis=1), counts.sum(axis=1)
    elif counter["ctr_type"] == "Buckets":
        part, whole = counts[:, target], counts.sum(axis=1)
    elif counter["ctr_type"].endswith("TargetMeanValue"):
        part, whole = counts.T
    else:
        part, whole = counts[:, 0], np.full(len(keys), record["counter_denominator"])
    above, below, shift, scale = (
        np.float32(counter[it]) for it in ("prior_numerator", "prior_denomerator", "shift", "scale")
    )
    return ((part.astype(np.float32) + above) / (whole.astype(np.float32) + below) + shift) * scale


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


def _tree(left: Ints, right: Ints, split: Ints, value: Floats, splits: list[_Split]) -> Tree:
    numbers, of_node = np.unique(split, return_inverse=True)
    used = [_Split(LEAF, True) if at == LEAF else splits[at] for at in numbers.tolist()]
    feature, threshold, missing_left = (
        np.array([getattr(it, name) for it in used])[of_node]
        for name in ("feature", "threshold", "missing_left")
    )
    sets = ((node, used[at].members) for node, at in enumerate(of_node.tolist()))
    categories = {node: members for node, members in sets if members is not None}
    return Tree(left, right, feature, threshold, missing_left, value, categories)
