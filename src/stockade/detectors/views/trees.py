"""The trees inside scikit-learn's classifiers."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy.special import logit
from sklearn import ensemble
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier

from stockade._util.arrays import Floats
from stockade.detectors.detector import Detector
from stockade.detectors.forest import LEAF, Forest, InputConversion, Tree, set_bits
from stockade.detectors.libraries.boosters import booster_forest
from stockade.detectors.pipeline.parts import behaves_as
from stockade.detectors.rounding import sums_exactly

_SINGLE = InputConversion(single=True)


def forest_of(detector: Detector) -> Forest | None:
    """The classifier's trees, with a margin that rises with malice."""
    if "forest" not in detector.views:
        detector.views["forest"] = _read_forest(detector)
    return cast(Forest | None, detector.views["forest"])


def _read_forest(detector: Detector) -> Forest | None:
    head = detector.parts.head
    forest: Forest | None
    if (trees := _averaged_trees(head)) is not None:
        shares = np.concatenate([tree.value[tree.left < 0] for tree in trees]) * len(trees)
        is_plain_mean = not isinstance(head, ensemble.VotingClassifier)
        has_true_ties = len(trees) == 1 or (is_plain_mean and sums_exactly(np.round(shares, 14)))
        forest = Forest(trees, 0.0, False, _SINGLE, has_true_ties)
    elif behaves_as(head, ensemble.GradientBoostingClassifier):
        forest = _gradient_boosting(head)
    elif behaves_as(head, ensemble.HistGradientBoostingClassifier):
        forest = _histogram_boosting(head)
    elif behaves_as(head, ensemble.AdaBoostClassifier):
        forest = _ada_boost(head)
    else:
        is_raw = detector.parts.calibrator is not None or not detector.gives_probabilities
        forest = booster_forest(head, not (is_raw and hasattr(head, "decision_function")))
    return forest.turned() if forest and detector.sign < 0 else forest


def _averaged_trees(model: Any) -> list[Tree] | None:
    """Trees whose leaves add up to the second class's probability."""
    if behaves_as(model, DecisionTreeClassifier):
        shares = model.tree_.value[:, 0]
        if shares.shape[1] == 1:  # A bagged tree may have seen one class, numbered 0 or 1.
            return [_tree(model, np.full(len(shares), float(model.classes_[0] == 1)))]
        return [_tree(model, shares[:, 1] / shares.sum(axis=1))]

    weights = None
    if behaves_as(model, ensemble.VotingClassifier) and model.voting == "soft":
        weights = voting_weights(model)
    elif not behaves_as(
        model,
        ensemble.RandomForestClassifier,
        ensemble.ExtraTreesClassifier,
        ensemble.BaggingClassifier,
    ):
        return None
    count, trees = len(model.estimators_), []
    for at, member in enumerate(model.estimators_):
        if (own := _averaged_trees(member)) is None:
            return None
        for tree in own:
            if hasattr(model, "estimators_features_"):
                tree = replace(
                    tree, feature=model.estimators_features_[at][np.maximum(tree.feature, 0)]
                )
            trees.append(tree.scaled(1 / count if weights is None else weights[at]))
    return trees


def voting_weights(model: Any) -> Floats:
    """Each fitted member's share of the vote."""
    given = np.ones(len(model.estimators)) if model.weights is None else np.array(model.weights)
    kept = given[[member != "drop" for _, member in model.estimators]]
    return np.asarray(kept / kept.sum())


def _tree(model: Any, values: Floats) -> Tree:
    tree = model.tree_
    sides = tree.children_left, tree.children_right
    return Tree(*sides, tree.feature, tree.threshold, tree.missing_go_to_left, values)


def _gradient_boosting(model: Any) -> Forest | None:
    if behaves_as(model.init_, DummyClassifier) and model.init_.strategy == "prior":
        bias = logit(model.init_.class_prior_[1]) / (2 if model.loss == "exponential" else 1)
    elif model.init_ == "zero":
        bias = 0.0
    else:
        return None
    stages = model.estimators_[:, 0]
    trees = [_tree(stage, model.learning_rate * stage.tree_.value[:, 0, 0]) for stage in stages]
    return Forest(trees, bias, True, _SINGLE)


def _ada_boost(model: Any) -> Forest | None:
    if not all(behaves_as(member, DecisionTreeClassifier) for member in model.estimators_):
        return None
    weights = 2 * model.estimator_weights_ / model.estimator_weights_.sum()
    trees = [
        _tree(member, np.where(member.tree_.value[:, 0].argmax(axis=1), weight, -weight))
        for member, weight in zip(model.estimators_, weights, strict=False)
    ]
    return Forest(trees, 0.0, True, _SINGLE)


def _histogram_boosting(model: Any) -> Forest:
    """Its trees have no public face. They number the categorical features first."""
    order, codes = np.arange(model.n_features_in_), {}
    if model.is_categorical_ is not None:
        order = np.argsort(~model.is_categorical_, kind="stable")
        known = model._preprocessor.named_transformers_["encoder"].categories_
        codes = {
            int(at): [value for value in values if value == value and value is not None]
            for at, values in zip(order, known, strict=False)
        }
    trees = []
    for (predictor,) in model._predictors:
        nodes, sets = predictor.nodes, predictor.raw_left_cat_bitsets
        splits_categories = np.flatnonzero(nodes["is_categorical"] > nodes["is_leaf"]).tolist()
        tree = Tree(
            left=np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(np.int64)),
            right=nodes["right"].astype(np.int64),
            feature=order[nodes["feature_idx"]],
            threshold=nodes["num_threshold"],
            missing_left=nodes["missing_go_to_left"],
            value=nodes["value"],
            categories={at: set_bits(sets[nodes["bitset_idx"][at]]) for at in splits_categories},
        )
        trees.append(tree)
    return Forest(
        trees, float(model._baseline_prediction[0, 0]), True, InputConversion(codes=codes)
    )
