"""Reads the trees of a CatBoost model of many classes, whose leaves have a value for each."""

from dataclasses import replace
from typing import Any

import numpy as np

from stockade.detectors.class_forest import ClassForest
from stockade.detectors.libraries.catboost_trees import exported, forest_of


def class_forest_of(model: Any) -> ClassForest | None:
    """Reads it as a model of one output, whose leaves hold their own numbers."""
    if (document := exported(model)) is None:
        return None
    (scale, biases), leaves = document["scale_and_bias"], list[Any]()
    for tree in document.get("oblivious_trees") or ():
        values = np.reshape(tree["leaf_values"], (-1, len(biases)))
        tree["leaf_values"] = list(range(len(leaves), len(leaves) + len(values)))
        leaves.extend(values)
    nodes = list(document.get("trees") or ())
    for node in nodes:
        if "split" in node:
            nodes += node["left"], node["right"]
        else:
            leaves.append(node["value"])
            node["value"] = len(leaves) - 1
    document["scale_and_bias"] = 1, [0]
    if (forest := forest_of(document, model.feature_names_)) is None:
        return None
    table = scale * np.array(leaves, float)
    trees = [replace(tree, value=table[tree.value.astype(np.int64)]) for tree in forest.trees]
    # Against all others, each class has a logistic curve of its own, which is no softmax.
    is_softmax = model.get_all_params().get("loss_function") != "MultiClassOneVsAll"
    return (
        ClassForest(trees, np.array(biases, float), True, forest.conversion) if is_softmax else None
    )
