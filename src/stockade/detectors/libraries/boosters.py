"""The trees inside LightGBM and XGBoost models, from the formats that they save."""

import json
import math
import re
import sys
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logit

from stockade.detectors.forest import LEAF, Forest, InputConversion, Tree, set_bits
from stockade.detectors.pipeline.parts import behaves_as

_LIGHTGBM_ZERO = float(np.float32(1e-35))
# A LightGBM node's `decision_type`: two flags, and above them what counts as missing.
_IS_CATEGORICAL, _DEFAULTS_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING = 0, 1


def booster_forest(model: Any, for_probabilities: bool) -> Forest | None:
    """LightGBM's raw scores are not always its log-odds, so the forest gives one or the other."""
    # Whoever holds a booster has imported its library, so we need not.
    lightgbm, xgboost = sys.modules.get("lightgbm"), sys.modules.get("xgboost")
    if lightgbm and behaves_as(model, lightgbm.Booster, lightgbm.LGBMClassifier):
        return _lightgbm(getattr(model, "booster_", model), for_probabilities)
    if xgboost and behaves_as(model, xgboost.Booster):
        return _xgboost(model, math.nan)
    if xgboost and behaves_as(model, xgboost.XGBClassifier):
        # This wrapper ignores the trees past an early stop; a bare booster uses them.
        best = model.get_booster().attr("best_iteration")
        return _xgboost(model.get_booster(), model.missing, None if best is None else int(best) + 1)
    return None


def _lightgbm(booster: Any, for_probabilities: bool) -> Forest | None:
    header, *blocks = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")
    records = [
        dict(line.split("=") for line in block.splitlines() if "=" in line) for block in blocks
    ]
    if not records or any(record.get("is_linear") == "1" for record in records):
        return None
    # A random forest's probability comes from the mean of its trees, but its raw score is the sum.
    share = 1 / len(records) if "\naverage_output" in header and for_probabilities else 1.0
    steepness = re.search(r"\nobjective=binary sigmoid:(\S+)", header)
    share *= float(steepness[1]) if steepness and for_probabilities else 1.0
    kinds = {int(kind) >> 2 for record in records for kind in record["decision_type"].split()}
    reading = InputConversion(
        tiny=_LIGHTGBM_ZERO,
        blank=0.0 if _ZERO_MISSING in kinds else None,
        blanks_categories=False,
        single_unless_double=True,
        frame_codes=booster.pandas_categorical or (),
    )
    signs = _signs(len(records), "\nnum_tree_per_iteration=2\n" in header)
    trees = [
        _lightgbm_tree(it).scaled(share * sign) for it, sign in zip(records, signs, strict=True)
    ]
    return Forest(trees, 0.0, True, reading)


def _signs(count: int, has_tree_for_each_class: bool) -> list[float]:
    """Under a softmax the log-odds are the second class's trees less the first's."""
    return [-1.0 if has_tree_for_each_class and at % 2 == 0 else 1.0 for at in range(count)]


def _lightgbm_tree(record: dict[str, str]) -> Tree:
    def numbers(name: str, kind: type = int) -> Any:
        return np.array(record.get(name, "").split(), dtype=kind)

    leaves, threshold = numbers("leaf_value", float), numbers("threshold", float)
    kind, splits = numbers("decision_type"), len(threshold)
    is_categorical = kind & _IS_CATEGORICAL > 0
    # Where nothing was missing in training, NaN is read as 0.
    missing_left = np.where(
        kind >> 2 == _NOTHING_MISSING, threshold >= 0, kind & _DEFAULTS_LEFT > 0
    )
    sets = np.split(numbers("cat_threshold"), numbers("cat_boundaries")[1:-1])
    # Leaves are numbered apart from splits, as -1, -2 and so on.
    left, right = (
        np.where(it < 0, splits + ~it, it) for it in map(numbers, ("left_child", "right_child"))
    )

    def padded(of_splits: Any) -> Any:
        return np.append(of_splits, np.full(len(leaves), LEAF))

    return Tree(
        left=padded(left),
        right=padded(right),
        feature=padded(numbers("split_feature")),
        threshold=padded(threshold),
        missing_left=padded(missing_left & ~is_categorical),
        value=np.append(np.zeros(splits), leaves),
        categories={
            at: set_bits(sets[int(threshold[at])]) for at in np.flatnonzero(is_categorical).tolist()
        },
    )


def _xgboost(booster: Any, blank: float | None, rounds: int | None = None) -> Forest | None:
    """The first `rounds` are cut from the list of trees: slicing a booster loses its categories."""
    learner = xgboost_learner(booster)
    described = learner["gradient_booster"]
    model = described.get("gbtree", described)["model"]
    if not model.get("trees"):
        return None
    count = len(model["trees"]) if rounds is None else model["iteration_indptr"][rounds]
    weights = np.array(described.get("weight_drop", [1.0] * count)[:count])
    biases = np.array(learner["learner_model_param"]["base_score"].strip("[]").split(","), float)
    objective = learner["objective"]["name"]
    bias = float(logit(biases[0]) if objective.endswith(":logistic") else biases[0])
    if objective.startswith("multi:"):
        bias = float(biases[-1] - biases[0])
        weights = np.where(model["tree_info"][:count], weights, -weights)
    stored = {at: known for at, known in xgboost_categories(learner).items() if known}
    # XGBoost garbles other letters, so it cannot tell us which categories it knows.
    if not all(str(it).isascii() for known in stored.values() for it in known):
        return None
    reading = InputConversion(
        single=True,
        blank=None if blank is None or math.isnan(blank) else float(np.float32(blank)),
        absent_is_missing=True,
        frame_codes=stored,
        refuses_others=True,
    )
    trees = zip(model["trees"], weights, strict=False)
    return Forest([_xgboost_tree(it).scaled(weight) for it, weight in trees], bias, True, reading)


def _xgboost_tree(record: dict[str, Any]) -> Tree:
    """XGBoost goes left below its threshold, and right for the categories that it lists."""
    conditions = np.array(record["split_conditions"], dtype=np.float32)
    left, right = np.array(record["left_children"]), np.array(record["right_children"])
    is_categorical = np.array(record["split_type"]) > 0
    sets = np.split(
        np.array(record["categories"], dtype=np.int64), record["categories_segments"][1:]
    )
    return Tree(
        left=np.where(is_categorical, right, left),
        right=np.where(is_categorical, left, right),
        feature=np.array(record["split_indices"]),
        threshold=np.nextafter(conditions, np.float32(-np.inf)).astype(float),
        missing_left=np.array(record["default_left"], dtype=bool) ^ is_categorical,
        value=conditions.astype(float),
        categories=dict(zip(record["categories_nodes"], sets, strict=False)),
    )


def xgboost_learner(booster: Any) -> dict[str, Any]:
    return dict(json.loads(booster.save_raw("json"))["learner"])


def xgboost_categories(learner: dict[str, Any]) -> dict[int, list[Any]]:
    """By feature. Models hold these since XGBoost 3.1, whose own way to list them needs pyarrow."""
    described, categories = learner["gradient_booster"], {}
    model = described.get("gbtree", described)["model"]
    for position, stored in enumerate(model.get("cats", {}).get("enc", ())):
        values = stored["values"]
        if "offsets" in stored:
            packed = bytes(byte % 256 for byte in values)
            values = [packed[a:b].decode(errors="replace") for a, b in pairwise(stored["offsets"])]
        categories[position] = values
    return categories
