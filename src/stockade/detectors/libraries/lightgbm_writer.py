"""Writes a forest as the text of a LightGBM model. LightGBM need not be installed."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade.detectors.forest import Forest, Tree

# A node's `decision_type`: two flags, and above them that NaN is missing.
_IS_CATEGORICAL, _DEFAULTS_LEFT, _NAN_MISSING = 1, 2, 8
# LightGBM parts names by spaces, and refuses JSON's punctuation in them.
_NOT_IN_NAMES = re.compile(r'[\s",:\[\]{}]')


def lightgbm_text(forest: Forest, covers: Sequence[Floats], names: Sequence[str]) -> str:
    """A binary model with the same log-odds. `covers` are the training rows in each node.

    The forest must send a missing category right, as LightGBM does.
    """
    codes, (nodes, _) = forest.conversion.codes, forest.nodes
    blocks = [
        _block(at, tree, cover, forest.bias * (at == 0))
        for at, (tree, cover) in enumerate(zip(forest.trees, covers, strict=True))
    ]

    def extent(column: int) -> str:
        if column in codes:
            return ":".join(map(str, range(-1, len(codes[column])))) if codes[column] else "none"
        cuts = nodes.threshold[(nodes.feature == column) & (nodes.left >= 0)]
        return f"[{cuts.min()}:{cuts.max()}]" if len(cuts) else "none"

    header = {
        "version": "v4",
        "num_class": 1,
        "num_tree_per_iteration": 1,
        "label_index": 0,
        "max_feature_idx": len(names) - 1,
        "objective": "binary sigmoid:1",
        "feature_names": _listed(_NOT_IN_NAMES.sub("_", it) or "_" for it in names),
        "feature_infos": _listed(map(extent, range(len(names)))),
        "tree_sizes": _listed(map(len, blocks)),
    }
    try:
        categories = json.dumps([codes[at] for at in sorted(codes)] or None)
    except TypeError as error:
        raise InputError(f"a LightGBM file cannot hold these categories: {error}") from None
    declared = f"[categorical_feature: {','.join(map(str, sorted(codes)))}]\n" if codes else ""
    return (
        f"tree\n{_lines(header)}\n{''.join(blocks)}end of trees\n\n"
        f"parameters:\n[boosting: gbdt]\n[objective: binary]\n{declared}\nend of parameters\n\n"
        f"pandas_categorical:{categories}\n"
    )


def _block(number: int, tree: Tree, cover: Floats, bias: float) -> str:
    splits, leaves = np.flatnonzero(tree.left >= 0), np.flatnonzero(tree.left < 0)
    # Leaves are numbered apart from splits, as -1, -2 and so on.
    place = np.empty(len(tree.left), np.int64)
    place[splits], place[leaves] = np.arange(len(splits)), ~np.arange(len(leaves))
    is_categorical = np.isin(splits, list(tree.categories))
    sets = [_words(tree.categories[at]) for at in splits[is_categorical]]
    flags = np.where(is_categorical, _IS_CATEGORICAL, _DEFAULTS_LEFT * tree.missing_left[splits])
    threshold = np.where(is_categorical, np.cumsum(is_categorical) - 1, tree.threshold[splits])
    arrays = {
        "split_feature": tree.feature[splits],
        "split_gain": np.ones(len(splits)),
        "threshold": threshold,
        "decision_type": flags + _NAN_MISSING,
        "left_child": place[tree.left[splits]],
        "right_child": place[tree.right[splits]],
        "leaf_value": tree.value[leaves] + bias,
        "leaf_weight": cover[leaves],
        "leaf_count": cover[leaves],
        "internal_value": tree.value[splits] + bias,
        "internal_weight": cover[splits],
        "internal_count": cover[splits],
    }
    if sets:
        arrays["cat_boundaries"] = np.cumsum([0, *map(len, sets)])
        arrays["cat_threshold"] = np.concatenate(sets)
    fields = {"Tree": number, "num_leaves": len(leaves), "num_cat": len(sets)}
    listed = {name: _listed(it.tolist()) for name, it in arrays.items()}
    return _lines(fields | listed | {"is_linear": 0, "shrinkage": 1}) + "\n\n"


def _words(members: Any) -> Any:
    """A set as 32-bit words."""
    bits = np.isin(np.arange(32 * (members.max(initial=0) // 32 + 1)), members)
    return np.packbits(bits, bitorder="little").view("<u4")


def _listed(values: Iterable[Any]) -> str:
    return " ".join(map(str, values))


def _lines(fields: dict[str, Any]) -> str:
    return "".join(f"{name}={value}\n" for name, value in fields.items())
