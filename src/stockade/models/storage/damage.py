"""Checks of a loaded scikit-learn model, whose compiled code follows its indices unchecked."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.svm import SVC, NuSVC, OneClassSVM
from sklearn.tree import BaseDecisionTree

from stockade._util.errors import InputError
from stockade.models.storage.trust import parts_of

_BOOSTING = GradientBoostingClassifier, GradientBoostingRegressor


def check_indices(model: Any) -> None:
    """Refuse a model whose trees, support vectors or sparse matrices point out of bounds."""
    for part in parts_of(model):
        if hasattr(part, "check_format") and sparse.issparse(part):
            part.check_format()
        elif isinstance(part, SVC | NuSVC | OneClassSVM) and hasattr(part, "support_"):
            if not _has_sound_vectors(part):
                raise InputError("the model holds damaged support vectors")
        elif not _has_sound_trees(part):
            raise InputError("the model holds a damaged tree")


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
    return bool(len(left) and leads_on and ((columns >= 0) & (columns < width)).all())


def _has_bitsets(boosting: Any, trees: list[Any]) -> bool:
    """Whether each split on a category has its set of categories, and is on such a column."""
    is_category = boosting._bin_mapper.is_categorical_
    for tree in trees:
        splits = tree.nodes[(tree.nodes["is_categorical"] != 0) & (tree.nodes["is_leaf"] == 0)]
        count, words = tree.raw_left_cat_bitsets.shape
        columns = np.isin(splits["feature_idx"], np.flatnonzero(is_category))
        if len(splits) and not (
            words == 8 and splits["bitset_idx"].max() < count and columns.all()
        ):
            return False
    return True


def _has_sound_vectors(svm: Any) -> bool:
    count, classes = len(svm.support_), len(svm._n_support)
    if svm.kernel == "precomputed" or callable(svm.kernel):
        has_vectors = ((svm.support_ >= 0) & (svm.support_ < svm.shape_fit_[0])).all()
    else:
        has_vectors = svm.support_vectors_.shape == (count, svm.n_features_in_)
    return bool(
        has_vectors
        and svm._dual_coef_.shape == (classes - 1, count)
        and len(svm._intercept_) == classes * (classes - 1) // 2
        and svm.n_support_.sum() == count
        and svm.n_support_.min() >= 0
    )
