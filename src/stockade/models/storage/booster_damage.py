"""Checks of LightGBM and XGBoost models, made before those libraries parse them.

Both trust the sizes and indices in a file, so a damaged one can take the process down.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from stockade._util.arrays import Ints
from stockade._util.errors import InputError
from stockade.models.storage.ubjson import parse_ubjson

# Python adds the last line. Without it, categories would silently be taken for their codes.
_LIGHTGBM_END = re.compile(r"\nend of parameters\s*(pandas_categorical:(null|\[.*\])\s*)?\Z")
_LIGHTGBM_RANGE = re.compile(r"none|\[[^:]+:[^:]+\]|-?\d+(:-?\d+)*")
_LIGHTGBM_BY_LEAF = "leaf_value leaf_weight leaf_count leaf_const num_features".split()
_LIGHTGBM_BY_SPLIT = """left_child right_child split_feature split_gain threshold decision_type
    internal_value internal_weight internal_count""".split()
_XGBOOST_BY_NODE = "split_conditions default_left base_weights loss_changes sum_hessian".split()


def check_lightgbm(text: str) -> None:
    """Refuse the text of a LightGBM model that is cut short or inconsistent."""
    if not _LIGHTGBM_END.search(text):
        raise InputError("the LightGBM model is cut short")
    with _as_damage("LightGBM"):
        start, *blocks = re.split(r"(?m)^(?=Tree=)", text[: text.index("end of trees\n")])
        header = lightgbm_fields(start)
        sizes = [len(block) for block in blocks]
        _require("tree_sizes" not in header or _integers(header["tree_sizes"]).tolist() == sizes)
        classes = int(header["num_class"])
        _require(classes == int(header["num_tree_per_iteration"]) > 0 == len(blocks) % classes)
        _require(all(map(_LIGHTGBM_RANGE.fullmatch, header["feature_infos"].split())))
        for block in blocks:
            _require(all("=" in line for line in block.split("\n") if line))
            _check_lightgbm_tree(lightgbm_fields(block), int(header["max_feature_idx"]) + 1)


def lightgbm_fields(text: str) -> dict[str, str]:
    """The `name=value` lines of one part of a LightGBM model."""
    return dict(line.split("=", 1) for line in text.split("\n") if "=" in line)


def check_xgboost(content: bytes) -> None:
    """Refuse an XGBoost model, in JSON or UBJSON, that is cut short or inconsistent."""
    with _as_damage("XGBoost"):
        document = parse_ubjson(content) if content.startswith(b"{L") else json.loads(content)
        # A pickled booster holds its settings beside the model.
        document = document.get("Model", document)
        if (learner := document.get("learner")) is None:
            raise InputError("this JSON is not an XGBoost model; write one with save_model")
        sizes, booster = learner["learner_model_param"], learner["gradient_booster"]
        width = int(sizes["num_feature"])
        outputs = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
        model = xgboost_trees(document)
        if booster["name"] == "gblinear":
            _require(len(model["weights"]) == (width + 1) * outputs)
            return
        trees = model["trees"]
        _require(sorted(tree["id"] for tree in trees) == list(range(len(trees))))
        _require(len(trees) == int(model["gbtree_model_param"]["num_trees"]))
        _require(len(trees) == len(model["tree_info"]) == len(booster.get("weight_drop", trees)))
        _require(_within(model["tree_info"], outputs))
        _require(_rises_to(model.get("iteration_indptr", [len(trees)]), len(trees)))
        _check_xgboost_categories(model.get("cats", {}), width)
        for tree in trees:
            _check_xgboost_tree(tree, width, outputs)


def xgboost_trees(document: dict[str, Any]) -> dict[str, Any]:
    """The part of an XGBoost model that has its trees and categories. DART nests it deeper."""
    booster = document["learner"]["gradient_booster"]
    model: dict[str, Any] = booster.get("gbtree", booster)["model"]
    return model


def _check_lightgbm_tree(fields: dict[str, str], width: int) -> None:
    tree = {name: np.array(listed.split(), float) for name, listed in fields.items()}
    leaves, sets = int(fields["num_leaves"]), int(fields["num_cat"])
    _require(len(tree["leaf_value"]) == leaves > 0 and len(tree["shrinkage"]) == 1)
    if int(fields.get("is_linear", 0)):
        counts, features = _integers(fields["num_features"]), _integers(fields["leaf_features"])
        _require(len(counts) == len(tree["leaf_const"]) == leaves and counts.min() >= 0)
        _require(counts.sum() == len(features) == len(tree["leaf_coeff"]))
        _require(_within(features, width))
    if leaves == 1:
        return
    for names, count in ((_LIGHTGBM_BY_LEAF, leaves), (_LIGHTGBM_BY_SPLIT, leaves - 1)):
        _require(all(len(tree[name]) == count for name in names if name in tree))
    # Leaves are numbered -1, -2 and so on. Each node but the root has one parent.
    children = np.sort(_integers(f"{fields['left_child']} {fields['right_child']}"))
    _require(np.array_equal(children, np.delete(np.arange(-leaves, leaves - 1), leaves)))
    _require(_within(_integers(fields["split_feature"]), width))
    _require(_within(tree["threshold"][tree["decision_type"] % 2 == 1], sets))
    if sets:
        bounds = _integers(fields["cat_boundaries"])
        _require(len(bounds) == sets + 1)
        _require(_rises_to(bounds, len(_integers(fields["cat_threshold"]))))


def _check_xgboost_tree(tree: dict[str, Any], width: int, outputs: int) -> None:
    count = int(tree["tree_param"]["num_nodes"])
    left, right, parents, features = (
        np.asarray(tree[name], np.int64)
        for name in ("left_children", "right_children", "parents", "split_indices")
    )
    _require({len(it) for it in (left, right, parents, features)} == {count} != {0})
    if (leaf_size := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        _require(leaf_size == outputs)
    else:
        _require({len(tree[name]) for name in _XGBOOST_BY_NODE} == {count})
    splits = np.flatnonzero(left != -1)
    children = np.append(left[splits], right[splits])
    _require(_within(children - 1, count - 1) and len(np.unique(children)) == len(children))
    _require(np.array_equal(parents[children], np.tile(splits, 2)) and _within(parents[1:], count))
    _require(_within(features[splits], width))
    nodes, starts, sizes, members = (
        np.asarray(tree.get(f"categories{suffix}", ()), np.int64)
        for suffix in ("_nodes", "_segments", "_sizes", "")
    )
    _require(np.array_equal(nodes, np.flatnonzero(tree.get("split_type", ()))))
    _require(len(nodes) == len(starts) == len(sizes) and _within(members, 2**24 + 1))
    _require(_within(starts, len(members)) and _within(starts + sizes, len(members) + 1))


def _check_xgboost_categories(stored: dict[str, Any], width: int) -> None:
    if not len(columns := stored.get("enc", ())):
        return
    ends, order = stored["feature_segments"], stored["sorted_idx"]
    _require(len(columns) == len(ends) - 1 == width and _rises_to(ends, len(order)))
    for column, start, end in zip(columns, ends, ends[1:], strict=False):
        offsets, values = column.get("offsets", ()), column["values"]
        _require(end - start == (len(offsets) - 1 if len(offsets) else len(values)))
        _require(not len(offsets) or _rises_to(offsets, len(values)))
        _require(_within(order[start:end], end - start))


def _integers(listed: str) -> Ints:
    return np.array(listed.split(), np.int64)


def _within(indices: Any, count: int) -> bool:
    indices = np.asarray(indices)
    return bool(((indices >= 0) & (indices < count)).all())


def _rises_to(bounds: Any, end: int) -> bool:
    return bool((np.diff(bounds, prepend=0) >= 0).all() and bounds[-1] == end)


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("sizes or indices do not agree")


@contextmanager
def _as_damage(library: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"the {library} model is damaged or cut short") from error
