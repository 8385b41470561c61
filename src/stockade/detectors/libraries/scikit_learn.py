"""The adapter for scikit-learn, and for any estimator that no other library owns."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit
from sklearn import ensemble
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC, NuSVC, OneClassSVM
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade.detectors.class_forest import ClassForest
from stockade.detectors.forest import LEAF, Forest, InputConversion, Tree, set_bits
from stockade.detectors.libraries.base import Categories, Library
from stockade.detectors.libraries.damage import within
from stockade.detectors.pipeline.parts import behaves_as, unwrap

_SINGLE = InputConversion(single=True)
_FORESTS = ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
_BOOSTING = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor
# What fitted models hold beyond the types that skops trusts by itself.
# SciPy's distributions stay out: restoring one passes a string from the file to `exec`.
# skops distrusts trees for their indices, which `check_loaded` checks.
_TRUSTED = {
    "collections": "OrderedDict",
    "functools": "partial",
    "numpy": "dtype",
    "scipy.sparse._csc": "csc_array csc_matrix",
    "scipy.sparse._csr": "csr_array csr_matrix",
    "sklearn._loss._loss": "CyExponentialLoss CyHalfBinomialLoss CyHalfMultinomialLoss",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "_RemainderColsList make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif",
    "sklearn.metrics._classification": (
        "accuracy_score balanced_accuracy_score brier_score_loss f1_score fbeta_score log_loss "
        "matthews_corrcoef precision_score recall_score"
    ),
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": (
        "GroupKFold GroupShuffleSplit KFold PredefinedSplit RepeatedKFold RepeatedStratifiedKFold "
        "ShuffleSplit StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit"
    ),
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
}


class ScikitLearn(Library):
    distributions = ("scikit-learn",)
    trusted_types = _TRUSTED

    def owns(self, model: Any) -> bool:
        return True

    def forest(self, model: Any, for_probabilities: bool) -> Forest | None:
        if behaves_as(model, ensemble.IsolationForest):
            return _isolation_forest(model)
        if (whole := self.class_forest(model)) is None:
            return None
        # Boosted trees of two classes have one score, that of the second.
        weights = [1.0] if len(whole.biases) == 1 else [-float(whole.is_log_odds), 1.0]
        has_true_ties = whole.rounds is not None and not whole.rounds.any()
        return replace(whole.mixed(np.array(weights)), has_true_ties=has_true_ties)

    def class_forest(self, model: Any) -> ClassForest | None:
        count = len(getattr(model, "classes_", ()))
        if (trees := _averaged_trees(model, count)) is not None:
            is_plain_mean = not isinstance(model, ensemble.VotingClassifier)
            return ClassForest(trees, np.zeros(count), False, _SINGLE, is_plain_mean)
        if behaves_as(model, ensemble.GradientBoostingClassifier):
            return _gradient_boosting(model)
        if behaves_as(model, ensemble.HistGradientBoostingClassifier):
            return _histogram_boosting(model, self.own_categories(model))
        return _ada_boost(model) if behaves_as(model, ensemble.AdaBoostClassifier) else None

    def own_categories(self, model: Any) -> Categories:
        is_histogram = isinstance(model, ensemble.HistGradientBoostingClassifier)
        if not is_histogram or model.is_categorical_ is None:
            return {}
        # It encodes them with a private transformer.
        known = model._preprocessor.named_transformers_["encoder"].categories_
        positions = np.flatnonzero(model.is_categorical_).tolist()
        return {at: it[pd.notna(it)].tolist() for at, it in zip(positions, known, strict=True)}

    def takes_infinity(self, model: Any) -> bool:
        return isinstance(model, ensemble.HistGradientBoostingClassifier)

    def check_loaded(self, part: Any) -> None:
        # Compiled code follows the indices in all of these without looking.
        if hasattr(part, "check_format") and sparse.issparse(part):
            part.check_format()
        elif isinstance(part, SVC | NuSVC | OneClassSVM) and hasattr(part, "support_"):
            if not _has_sound_vectors(part):
                raise InputError("the model holds damaged support vectors")
        elif not _has_sound_trees(part):
            raise InputError("the model holds a damaged tree")

    def monotone_settings(self, model: Any, signs: list[int]) -> dict[str, Any] | None:
        return {"monotonic_cst": signs} if hasattr(model, "monotonic_cst") else None

    def training_sizes(self, part: Any) -> Iterator[float]:
        if hasattr(part, "weighted_n_node_samples"):
            yield part.weighted_n_node_samples[0]
        elif hasattr(part, "get_n_leaf_nodes"):  # A tree of histogram boosting.
            yield part.nodes["count"][0]
        elif hasattr(part, "n_samples_fit_"):
            yield part.n_samples_fit_


def _averaged_trees(model: Any, count: int) -> list[Tree] | None:
    """The trees of a tree, forest, bag or soft vote, adding up to the `count` classes' shares."""
    if behaves_as(model, DecisionTreeClassifier):
        shares = model.tree_.value[:, 0]
        shares = shares / shares.sum(axis=1, keepdims=True)
        if shares.shape[1] < count:  # A bagged tree may have seen only some, which are numbered.
            shares = shares @ np.eye(count)[model.classes_.astype(int)]
        return [_tree(model, shares)]

    if behaves_as(model, ensemble.VotingClassifier) and model.voting == "soft":
        weights = voting_weights(model)
    elif behaves_as(model, *_FORESTS, ensemble.BaggingClassifier):
        weights = np.full(len(model.estimators_), 1 / len(model.estimators_))
    else:
        return None
    trees = []
    for at, member in enumerate(model.estimators_):
        parts = unwrap(member)  # imbalanced-learn puts a sampler before each member.
        if parts.steps or (own := _averaged_trees(parts.head, count)) is None:
            return None
        if hasattr(model, "estimators_features_"):
            chosen = model.estimators_features_[at]
            own = [replace(tree, feature=chosen[np.maximum(tree.feature, 0)]) for tree in own]
        trees += [tree.scaled(weights[at]) for tree in own]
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


def _gradient_boosting(model: Any) -> ClassForest | None:
    if behaves_as(model.init_, DummyClassifier) and model.init_.strategy == "prior":
        priors = model.init_.class_prior_
        biases = np.log(priors) if len(priors) > 2 else logit(priors[1:])
        biases = biases / (2 if model.loss == "exponential" else 1)
    elif model.init_ == "zero":
        biases = np.zeros(model.estimators_.shape[1])
    else:
        return None
    trees = (
        (_tree(member, model.learning_rate * member.tree_.value[:, 0, 0]), owner)
        for (_, owner), member in np.ndenumerate(model.estimators_)
    )
    return ClassForest.boosted(trees, biases, _SINGLE)


def _ada_boost(model: Any) -> ClassForest | None:
    if not all(behaves_as(member, DecisionTreeClassifier) for member in model.estimators_):
        return None
    weights, count = model.estimator_weights_ / model.estimator_weights_.sum(), model.n_classes_
    # A member votes for one class, and as much against all the others together.
    votes = np.where(np.eye(count), 1, -1 / (count - 1))
    trees = [
        _tree(member, weight * votes[member.tree_.value[:, 0].argmax(axis=1)])
        for member, weight in zip(model.estimators_, weights, strict=False)
    ]
    return ClassForest(trees, np.zeros(count), True, _SINGLE)


def _isolation_forest(model: Any) -> Forest | None:
    """The margin is the mean depth at which a sample is isolated, relative to the usual depth."""
    if not (usual := len(model.estimators_) * float(_depth_among(np.array(model.max_samples_)))):
        return None
    trees = []
    for member, chosen in zip(model.estimators_, model.estimators_features_, strict=True):
        depths = member.tree_.compute_node_depths() - 1 + _depth_among(member.tree_.n_node_samples)
        tree = _tree(member, depths / usual)
        is_subset = len(chosen) < model.n_features_in_
        trees.append(
            replace(tree, feature=chosen[np.maximum(tree.feature, 0)]) if is_subset else tree
        )
    conversion = replace(_SINGLE, sparse_gaps_go_right=True)
    return Forest(trees, 0.0, True, conversion, link=partial(_normality, model.offset_))


def _depth_among(counts: Any) -> Floats:
    """The mean depth that it takes to isolate one of so many samples (Liu et al., 2008)."""
    harmonic = np.log(np.maximum(counts - 1, 1)) + np.euler_gamma
    return np.asarray(np.where(counts > 2, 2 * harmonic - 2 * (counts - 1) / counts, counts - 1.0))


def _normality(offset: float, depths: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(-np.exp2(-depths) - offset)


def _histogram_boosting(model: Any, codes: Categories) -> ClassForest:
    """Read the trees of a HistGradientBoostingClassifier, from private attributes."""
    # Its trees number the categorical features first.
    order = np.array([*codes, *(at for at in range(model.n_features_in_) if at not in codes)])
    trees = []
    for owner, predictor in (it for stage in model._predictors for it in enumerate(stage)):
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
        trees.append((tree, owner))
    return ClassForest.boosted(trees, model._baseline_prediction[0], InputConversion(codes=codes))


def _has_sound_trees(part: Any) -> bool:
    members = getattr(part, "__dict__", {})
    width = members.get("n_features_in_", 0)
    if isinstance(part, BaseDecisionTree) and "tree_" in members:
        return _is_sound(part.tree_, width)
    if "_predictors" in members:
        trees = [tree for stage in part._predictors for tree in stage]
        return _has_bitsets(part, trees) and all(
            _leads_to_leaves(it["left"], it["right"], it["feature_idx"], it["is_leaf"] == 0, width)
            for it in (tree.nodes for tree in trees)
        )
    # Gradient boosting hands its samples straight to its trees, whatever width they claim.
    if isinstance(part, _BOOSTING) and "estimators_" in members:
        classes = len(members.get("classes_", ()))
        outputs = classes if classes > 2 else 1
        return part.estimators_.shape[1] == outputs and all(
            _is_sound(it.tree_, width) for it in part.estimators_.flat
        )
    return True


def _is_sound(tree: Any, width: int) -> bool:
    if not 0 < tree.node_count <= tree.capacity or not tree.value.size:
        return False
    left = tree.children_left
    return _leads_to_leaves(left, tree.children_right, tree.feature, left != -1, width)


def _leads_to_leaves(left: Any, right: Any, column: Any, is_split: Any, width: int) -> bool:
    splits = np.flatnonzero(is_split)
    children, columns = np.array([left[splits], right[splits]]), column[splits]
    # Children follow their parents, so no path can loop.
    leads_on = ((splits < children) & (children < len(left))).all()
    return bool(len(left) and leads_on and within(columns, width))


def _has_bitsets(boosting: Any, trees: list[Any]) -> bool:
    """Whether each split on a category has its set of categories, and is on such a column."""
    categorical = np.flatnonzero(boosting._bin_mapper.is_categorical_)
    for tree in trees:
        splits = tree.nodes[(tree.nodes["is_categorical"] != 0) & (tree.nodes["is_leaf"] == 0)]
        count, words = tree.raw_left_cat_bitsets.shape
        has_sets = words == 8 and within(splits["bitset_idx"], count)
        if len(splits) and not (has_sets and np.isin(splits["feature_idx"], categorical).all()):
            return False
    return True


def _has_sound_vectors(svm: Any) -> bool:
    count, classes = len(svm.support_), len(svm._n_support)
    if svm.kernel == "precomputed" or callable(svm.kernel):
        has_vectors = within(svm.support_, svm.shape_fit_[0])
    else:
        has_vectors = svm.support_vectors_.shape == (count, svm.n_features_in_)
    return bool(
        has_vectors
        and svm._dual_coef_.shape == (classes - 1, count)
        and len(svm._intercept_) == classes * (classes - 1) // 2
        and svm.n_support_.sum() == count
        and svm.n_support_.min() >= 0
    )
