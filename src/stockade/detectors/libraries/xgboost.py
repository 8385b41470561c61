"""The adapter for XGBoost. It reads a booster's inside from the model's JSON."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, softmax

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade._util.formatting import quoted, quoted_list
from stockade.detectors.class_forest import ClassForest
from stockade.detectors.forest import Forest, InputConversion, Tree
from stockade.detectors.libraries.base import BoosterColumns, BoosterLibrary, Categories, Cells
from stockade.detectors.libraries.categories import as_category, numbers_if_possible, respelled
from stockade.detectors.libraries.damage import as_damage, require, rises_to, within
from stockade.detectors.libraries.ubjson import parse_ubjson
from stockade.detectors.pipeline.parts import behaves_as

# XGBoost's numbers for the types of integer categories.
_INTEGER_TYPES = dict(enumerate("int8 uint8 int16 uint16 int32 uint32 int64 uint64".split(), 9))
_BY_NODE = "split_conditions default_left base_weights loss_changes sum_hessian".split()
_HINGE = "binary:hinge"
_TRUSTED = {"xgboost.core": "Booster", "xgboost.sklearn": "XGBClassifier XGBRFClassifier"}


class XGBoost(BoosterLibrary):
    name, package, distributions = "XGBoost", "xgboost", ("xgboost", "xgboost-cpu")
    booster_class, wrapper_class = "Booster", "XGBModel"
    trusted_types = _TRUSTED
    file_start = rb"\s*\{"

    def booster_in(self, model: Any) -> Any:
        return model.get_booster() if hasattr(model, "get_booster") else model

    def read_file(self, content: bytes) -> Any:
        _check_model(content)
        booster = self.module.Booster(model_file=bytearray(content))
        learner = json.loads(booster.save_config())["learner"]
        # The scikit-learn wrapper ignores the trees past an early stop; a bare booster uses them.
        has_stop = booster.attr("scikit_learn") and booster.attr("best_iteration") is not None
        has_trees = learner["gradient_booster"]["name"] != "gblinear"
        return _until_best_round(booster) if has_stop and has_trees else booster

    def check_stored(self, state: dict[str, Any], read_member: Callable[[str], bytes]) -> None:
        _check_model(read_member(state["handle"]["file"]))

    def predictor(self, booster: Any) -> tuple[Callable[[Any], Any], bool]:
        learner = json.loads(booster.save_config())["learner"]
        if (targets := int(learner["learner_model_param"].get("num_target", 1))) > 1:
            raise InputError(f"the model scores {targets} targets; one is needed")

        has_many = self.class_count(booster) > 2

        def predict(samples: Any) -> Any:
            matrix = self.module.DMatrix(samples, enable_categorical=True)
            # One of its objectives for many classes predicts only the winner.
            scores = booster.predict(matrix, output_margin=has_many)
            return softmax(scores.astype(float), axis=1) if has_many else scores

        return predict, learner["objective"]["name"] in ("binary:logistic", "reg:logistic", _HINGE)

    def class_count(self, booster: Any) -> int:
        sizes = json.loads(booster.save_config())["learner"]["learner_model_param"]
        return max(int(sizes["num_class"]), 2)

    def columns(self, booster: Any) -> BoosterColumns:
        return _XGBoostColumns(booster)

    def forest(self, model: Any, for_probabilities: bool) -> Forest | None:
        read = self._trees_of(model)
        return _forest(read) if read else None

    def class_forest(self, model: Any) -> ClassForest | None:
        if (read := self._trees_of(model)) is None:
            return None
        biases = np.broadcast_to(read.biases, self.class_count(self.booster_in(model)))
        trees = zip(read.trees, read.owners, strict=False)
        return ClassForest.boosted(trees, biases, read.conversion)

    def _trees_of(self, model: Any) -> "_Trees | None":
        if behaves_as(model, self.module.Booster):
            return _read(model, math.nan)
        if not behaves_as(model, self.module.XGBClassifier):
            return None
        best = model.get_booster().attr("best_iteration")
        return _read(model.get_booster(), model.missing, None if best is None else int(best) + 1)

    def without_early_stop(self, model: Any) -> dict[str, Any]:
        if self.is_booster(model):
            return {}
        given = model.get_params()
        unset = {it: None for it in ("early_stopping_rounds", "callbacks") if given.get(it)}
        # The best round is numbered from 0, and without an early stop there is none.
        kept = getattr(model, "best_iteration", -1) + 1
        return {**unset, "n_estimators": kept} if kept else unset

    def default_wrapper(self) -> Any:
        return self.module.XGBClassifier(enable_categorical=True)


def _document(booster: Any) -> Any:
    return json.loads(booster.save_raw("json"))


def _tree_model(document: Any) -> Any:
    """The part of an XGBoost model that has its trees and categories. DART nests it deeper."""
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _until_best_round(booster: Any) -> Any:
    """An XGBoost booster without the trees past its early stop. A plain slice loses categories."""
    sliced = booster[: booster.best_iteration + 1]
    if "c" in (booster.feature_types or ()):
        whole, part = _document(booster), _document(sliced)
        if categories := _tree_model(whole).get("cats"):
            _tree_model(part)["cats"] = categories
            content = json.dumps(part, ensure_ascii=False).encode()
            return type(booster)(model_file=bytearray(content))
    return sliced


@dataclass(frozen=True)
class _Trees:
    """A booster's trees, the output that `owners` says each adds to, and the stored base scores."""

    trees: list[Tree]
    owners: list[int]
    biases: Floats
    objective: str
    conversion: InputConversion


def _read(booster: Any, blank: float | None, rounds: int | None = None) -> _Trees | None:
    """The trees of the first `rounds`. Slicing the booster instead would lose its categories."""
    document = _document(booster)
    learner, model = document["learner"], _tree_model(document)
    if not model.get("trees") or int(model["trees"][0]["tree_param"]["size_leaf_vector"]) > 1:
        return None
    count = len(model["trees"]) if rounds is None else model["iteration_indptr"][rounds]
    weights = np.array(learner["gradient_booster"].get("weight_drop", [1.0] * count)[:count])
    biases = np.array(learner["learner_model_param"]["base_score"].strip("[]").split(","), float)
    stored = _stored_categories(model)
    if len(known := _ascii_categories(stored)) < len(stored):
        return None
    conversion = InputConversion(
        single=True,
        blank=None if blank is None or math.isnan(blank) else float(np.float32(blank)),
        absent_is_missing=True,
        frame_codes=known,
        refuses_others=True,
    )
    trees = [_tree(it).scaled(weight) for it, weight in zip(model["trees"], weights, strict=False)]
    return _Trees(trees, model["tree_info"], biases, learner["objective"]["name"], conversion)


def _forest(read: _Trees) -> Forest:
    trees, biases, objective = read.trees, read.biases, read.objective
    bias = float(logit(biases[0]) if objective.endswith(":logistic") else biases[0])
    if objective.startswith("multi:"):
        bias = float(biases[-1] - biases[0])
        trees = [
            it if owner else it.scaled(-1) for it, owner in zip(trees, read.owners, strict=False)
        ]
    return Forest(
        trees,
        bias,
        # The wrapper passes a raw logit off as a probability, and flags it above one half.
        objective != "binary:logitraw",
        read.conversion,
        link=_is_positive if objective == _HINGE else None,
    )


def _is_positive(margins: Floats) -> Floats:
    return (margins > 0).astype(float)


def _tree(record: dict[str, Any]) -> Tree:
    """Read a tree, which goes left below a threshold but right for the categories listed."""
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


@dataclass(frozen=True)
class _StoredCategories:
    """One column's categories as XGBoost stores them.

    From pandas it counts letters but cuts bytes, so where names are not ASCII the last ones are
    lost. `values` are the whole ones of `count`. The next has `length` letters, and starts with
    `stub`.
    """

    values: pd.Index
    count: int
    stub: bytes = b""
    length: int = 0

    @classmethod
    def readings(cls, record: dict[str, Any]) -> list["_StoredCategories"]:
        """The ways to read a record, whose offsets may count letters or, as Arrow's do, bytes."""
        if "offsets" not in record:
            values = pd.Index(record["values"], dtype=_INTEGER_TYPES[record["type"]])
            return [cls(values, len(values))]
        packed, offsets = bytes(byte % 256 for byte in record["values"]), record["offsets"]
        text, spans = packed.decode(errors="ignore"), list(pairwise(offsets))
        whole = [text[start:end] for start, end in spans if end <= len(text)]
        lengths = np.diff(offsets[len(whole) :]).tolist() or [0]
        stub = packed[len("".join(whole).encode()) :]
        readings = [cls(pd.Index(whole, dtype=object), len(spans), stub, lengths[0])]
        if not packed.isascii():
            with suppress(UnicodeDecodeError):
                names = [packed[start:end].decode() for start, end in spans]
                readings.append(cls(pd.Index(names, dtype=object), len(spans)))
        return readings

    def completed_by(self, value: Any) -> bool:
        """Whether the value may be the first name that is lost."""
        is_as_long = isinstance(value, str) and len(value) == self.length
        return bool(self.stub) and is_as_long and value.encode().startswith(self.stub)


def _stored_categories(model: Any) -> dict[int, list[_StoredCategories]]:
    """By feature, each reading of its categories. XGBoost's own way to list them needs pyarrow."""
    return {
        at: _StoredCategories.readings(record)
        for at, record in enumerate(model.get("cats", {}).get("enc", ()))
        if record["values"] or len(record.get("offsets", ())) > 1
    }


def _ascii_categories(stored: dict[int, list[_StoredCategories]]) -> Categories:
    """XGBoost garbles other letters, so of those it cannot tell us which categories it knows."""
    return {
        at: it.values.tolist()
        for at, (it, *_) in stored.items()
        if len(it.values) == it.count and all(str(value).isascii() for value in it.values)
    }


class _XGBoostColumns(BoosterColumns):
    """The columns of an XGBoost booster, which since 3.1 stores the values of each category type.

    Given another value, it raises an error or takes it for the next one in sorted order.
    """

    def __init__(self, booster: Any) -> None:
        self.names, self.width = tuple(booster.feature_names or ()) or None, booster.num_features()
        kinds = booster.feature_types or []
        positions = [at for at, kind in enumerate(kinds) if kind == "c"]
        self.has_categories = bool(positions)
        self._stored = _stored_categories(_tree_model(_document(booster))) if positions else {}
        self._coded = [at for at in positions if at not in self._stored]
        # Types that XGBoost takes from a frame come with names, and are never "q". A model with
        # only such types may have had values, and lost them: it is older, or was cut to size.
        self._takes_codes = bool(self._stored) or "q" in kinds or not self.names

    def listed(self) -> Categories:
        lost: Categories = {} if self._takes_codes else {at: [] for at in self._coded}
        return lost | {
            at: [value for reading in readings for value in reading.values.tolist()]
            for at, readings in self._stored.items()
        }

    def known(self) -> Categories:
        return _ascii_categories(self._stored)

    def typed(self, columns: Cells) -> Cells:
        for at in columns.keys() & self._coded:
            self._check_codes(columns[at])
        return {at: _typed(columns[at], it) for at, it in self._stored.items() if at in columns}

    def check_named(self, columns: Cells) -> None:
        for at, (stored, *_) in self._stored.items():
            if at in columns and len(columns[at].cat.categories) < stored.count:
                raise _lost_names(columns[at])

    def _check_codes(self, column: pd.Series) -> None:
        values = numbers_if_possible(column.dropna().drop_duplicates())
        # From 0 without a hole, the values are their own codes.
        if values.dtype.kind in "biuf" and (
            self._takes_codes or sorted(values) == list(range(len(values)))
        ):
            return
        raise InputError(
            f"the XGBoost model does not list the categories of column {quoted(column.name)}, as "
            "happens before XGBoost 3.1, with save_best and with a slice of a booster; give the "
            "column as the codes that it had in training (.cat.codes), and save the model with "
            'feature_types of "c" and "q"'
        )


def _typed(column: pd.Series, readings: list[_StoredCategories]) -> pd.Series:
    """The column with category type, by the reading that knows most of its cells."""
    stored = readings[0]
    if len(readings) > 1:
        stored = max(readings, key=lambda reading: column.isin(reading.values).sum())
    typed = as_category(respelled(column, stored.values.tolist()), stored.values)
    unseen = typed.cat.categories[len(stored.values) :].tolist()
    if not unseen or (len(unseen) == 1 and stored.completed_by(unseen[0])):
        return typed
    if stored.count > len(stored.values):
        raise _lost_names(column)
    raise InputError(
        f"column {quoted(column.name)} holds {quoted_list(unseen)}, and XGBoost cannot score "
        "a category that it was not trained on; empty those cells, or train the model again"
    )


def _lost_names(column: pd.Series) -> InputError:
    return InputError(
        f"XGBoost did not store all the categories of column {quoted(column.name)}, since some are "
        "not ASCII; give them ASCII names or numbers, and train the model again"
    )


def _check_model(content: bytes) -> None:
    """Refuse an XGBoost model, in JSON or UBJSON, that is cut short or inconsistent."""
    with as_damage("XGBoost"):
        document = parse_ubjson(content) if content.startswith(b"{L") else json.loads(content)
        # A pickled booster holds its settings beside the model.
        document = document.get("Model", document)
        if (learner := document.get("learner")) is None:
            raise InputError("this JSON is not an XGBoost model; write one with save_model")
        sizes, booster = learner["learner_model_param"], learner["gradient_booster"]
        width = int(sizes["num_feature"])
        outputs = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
        model = _tree_model(document)
        if booster["name"] == "gblinear":
            require(len(model["weights"]) == (width + 1) * outputs)
            return
        trees = model["trees"]
        require(sorted(tree["id"] for tree in trees) == list(range(len(trees))))
        require(len(trees) == int(model["gbtree_model_param"]["num_trees"]))
        require(len(trees) == len(model["tree_info"]) == len(booster.get("weight_drop", trees)))
        require(within(model["tree_info"], outputs))
        leaf_sizes = [int(tree["tree_param"]["size_leaf_vector"]) for tree in trees]
        require(min(leaf_sizes, default=0) >= 0 and outputs <= max(len(trees), 1, *leaf_sizes))
        require(rises_to(model.get("iteration_indptr", [len(trees)]), len(trees)))
        _check_categories(model.get("cats", {}), width)
        for tree in trees:
            _check_tree(tree, width, outputs)


def _check_tree(tree: dict[str, Any], width: int, outputs: int) -> None:
    count = int(tree["tree_param"]["num_nodes"])
    left, right, parents, features = (
        np.asarray(tree[name], np.int64)
        for name in ("left_children", "right_children", "parents", "split_indices")
    )
    require({len(it) for it in (left, right, parents, features)} == {count} != {0})
    if (leaf_size := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        require(leaf_size == outputs)
    else:
        require({len(tree[name]) for name in _BY_NODE} == {count})
    splits = np.flatnonzero(left != -1)
    children = np.append(left[splits], right[splits])
    require(within(children - 1, count - 1) and len(np.unique(children)) == len(children))
    require(np.array_equal(parents[children], np.tile(splits, 2)) and within(parents[1:], count))
    require(within(features[splits], width))
    nodes, starts, sizes, members = (
        np.asarray(tree.get(f"categories{suffix}", ()), np.int64)
        for suffix in ("_nodes", "_segments", "_sizes", "")
    )
    require(np.array_equal(nodes, np.flatnonzero(tree.get("split_type", ()))))
    require(len(nodes) == len(starts) == len(sizes) and within(members, 2**24 + 1))
    require(within(starts, len(members)) and within(starts + sizes, len(members) + 1))


def _check_categories(stored: dict[str, Any], width: int) -> None:
    if not len(columns := stored.get("enc", ())):
        require(not np.any(stored.get("feature_segments", ())))
        return
    ends, order = stored["feature_segments"], stored["sorted_idx"]
    require(len(columns) == len(ends) - 1 == width and rises_to(ends, len(order)))
    for column, start, end in zip(columns, ends, ends[1:], strict=False):
        offsets, values = column.get("offsets", ()), column["values"]
        require(end - start == (len(offsets) - 1 if len(offsets) else len(values)))
        require(not len(offsets) or rises_to(offsets, len(values)))
        require(within(order[start:end], end - start))
