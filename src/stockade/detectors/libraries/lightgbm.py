"""The adapter for LightGBM. It reads a booster's inside from the model's text."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade._util.decoding import to_text
from stockade._util.errors import InputError
from stockade._util.formatting import quoted_list
from stockade.detectors.class_forest import ClassForest
from stockade.detectors.forest import LEAF, Forest, InputConversion, Tree, set_bits
from stockade.detectors.libraries.base import BoosterColumns, BoosterLibrary, Categories, Cells
from stockade.detectors.libraries.categories import as_category, numbers_if_possible, respelled
from stockade.detectors.libraries.damage import as_damage, require, rises_to, within
from stockade.detectors.pipeline.parts import behaves_as

# Every name under which LightGBM takes its patience, and its number of rounds.
_PATIENCE = "early_stopping_rounds early_stopping_round early_stopping n_iter_no_change".split()
_ROUNDS = """num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds
    num_boost_round max_iter""".split()
# The settings that tie a booster to its training data, or to its machine, start so.
_TIED = ("early_stopping", "categorical_feature", "metric", "num_threads", "verbos")

_NAMELESS = re.compile(r"Column_\d+")
_NEARLY_ZERO = float(np.float32(1e-35))
# A node's `decision_type`: two flags, and above them what counts as missing.
_IS_CATEGORICAL, _DEFAULTS_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING = 0, 1
# How strongly each sign speaks for a column's being of category type. Its values weigh up to 1.
_SPLIT_AS_CATEGORY, _HOLDS_NO_NUMBERS, _HAS_THE_TYPE = 1.5, 10.0, 100.0

# Python adds the last line. Without it, categories would silently be taken for their codes.
_END = re.compile(r"\nend of parameters\s*(pandas_categorical:(null|\[.*\])\s*)?\Z")
_RANGE = re.compile(r"none|\[[^:]+:[^:]+\]|-?\d+(:-?\d+)*")
_SETTING = re.compile(r"\[\w+: [^\0\r]*\]")
_BY_LEAF = "leaf_value leaf_weight leaf_count leaf_const num_features".split()
_BY_SPLIT = """left_child right_child split_feature split_gain threshold decision_type
    internal_value internal_weight internal_count""".split()
_TRUSTED = {"lightgbm.basic": "Booster", "lightgbm.sklearn": "LGBMClassifier"}


class LightGBM(BoosterLibrary):
    name, package, distributions = "LightGBM", "lightgbm", ("lightgbm",)
    booster_class, wrapper_class = "Booster", "LGBMModel"
    trusted_types = _TRUSTED
    file_start = rb"tree\r?\n"
    records_training = True

    def booster_in(self, model: Any) -> Any:
        return getattr(model, "booster_", model)

    def read_file(self, content: bytes) -> Any:
        # Reading as text turns CRLF back into the line ends that the file's tree sizes count.
        _check_model(text := to_text(content))
        return self.module.Booster(model_str=text)

    def check_stored(self, state: dict[str, Any], read_member: Callable[[str], bytes]) -> None:
        _check_model(json.loads((state.get("_handle") or state["handle"])["content"]))

    def predictor(self, booster: Any) -> tuple[Callable[[Any], Any], bool]:
        if self.class_count(booster) > 2:
            return partial(_probabilities, booster), False
        objective = booster.dump_model(num_iteration=1).get("objective", "")
        return booster.predict, objective.split(" ")[0] in ("binary", "cross_entropy")

    def class_count(self, booster: Any) -> int:
        return max(int(booster.num_model_per_iteration()), 2)

    def columns(self, booster: Any) -> BoosterColumns:
        return _LightGBMColumns(booster)

    def forest(self, model: Any, for_probabilities: bool) -> Forest | None:
        is_plain = behaves_as(model, self.module.Booster, self.module.LGBMClassifier)
        return _forest(self.booster_in(model), for_probabilities) if is_plain else None

    def class_forest(self, model: Any) -> ClassForest | None:
        is_plain = behaves_as(model, self.module.Booster, self.module.LGBMClassifier)
        if not (is_plain and (read := _read(booster := self.booster_in(model)))):
            return None
        header, trees, conversion = read
        is_raw = self.is_booster(model) or hasattr(model, "decision_function")
        if not is_raw and ("\nobjective=multiclass " not in header or "\naverage_output" in header):
            return None
        count = self.class_count(booster)
        return ClassForest.boosted(zip(trees, cycle(range(count))), np.zeros(count), conversion)

    def name_of(self, model: Any) -> str:
        settings = model.params if self.is_booster(model) else model.get_params()
        return "LightGBM's linear_tree" if settings.get("linear_tree") else super().name_of(model)

    def without_early_stop(self, model: Any) -> dict[str, Any]:
        given = {} if self.is_booster(model) else model.get_params()
        settings: dict[str, Any] = {it: None for it in (*_PATIENCE, "callbacks") if given.get(it)}
        # The best round is numbered from 1, with 0 for no early stop.
        if kept := getattr(model, "best_iteration_", 0):
            settings |= dict.fromkeys(["n_estimators", *filter(given.__contains__, _ROUNDS)], kept)
        return settings

    def training_sizes(self, part: Any) -> Iterator[float]:
        text = part.model_to_string() if self.is_booster(part) else ""
        return map(float, re.findall(r"\ninternal_count=(\d+)", text))

    def default_wrapper(self) -> Any:
        return self.module.LGBMClassifier(verbose=-1)

    def wrapper_like(self, booster: Any) -> Any:
        settings = {
            name: value
            for name, value in booster.params.items()
            if name not in (*_PATIENCE, *_ROUNDS, "n_estimators") and not name.startswith(_TIED)
        }
        rounds = max(booster.best_iteration, 0) or booster.current_iteration()
        # With 0 jobs it keeps to OpenMP's limit on threads, as the booster did.
        settings |= {"n_estimators": rounds, "verbose": -1, "n_jobs": 0}
        return self.module.LGBMClassifier(**settings)


def _sections(text: str) -> list[str]:
    """The header of a model's text, and then each tree."""
    return re.split(r"(?m)^(?=Tree=)", text[: text.index("end of trees\n")])


def _fields(section: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in section.split("\n") if "=" in line)


def _integers(listed: str) -> Ints:
    return np.array(listed.split(), np.int64)


def _probabilities(booster: Any, samples: Any) -> Any:
    """The softmax of the raw scores. Under every objective, the highest of those wins."""
    return softmax(booster.predict(samples, raw_score=True), axis=1)


def _read(booster: Any) -> tuple[str, list[Tree], InputConversion] | None:
    """The model's header, its trees and how they read features; None unless they are plain."""
    header, *blocks = _sections(booster.model_to_string())
    records = list(map(_fields, blocks))
    if not records or any(record.get("is_linear") == "1" for record in records):
        return None
    kinds = _numbers(records, "decision_type", int) >> 2
    conversion = InputConversion(
        tiny=_NEARLY_ZERO,
        blank=0.0 if _ZERO_MISSING in kinds else None,
        blanks_categories=False,
        single_unless_double=True,
        frame_codes=booster.pandas_categorical or (),
    )
    return header, _trees(records), conversion


def _forest(booster: Any, for_probabilities: bool) -> Forest | None:
    if (read := _read(booster)) is None:
        return None
    header, trees, conversion = read
    # A random forest's probability comes from the mean of its trees, but its raw score is the sum.
    share = 1 / len(trees) if "\naverage_output" in header and for_probabilities else 1.0
    steepness = re.search(r"\nobjective=binary sigmoid:(\S+)", header)
    share *= float(steepness[1]) if steepness and for_probabilities else 1.0
    shares = np.full(len(trees), share)
    if "\nnum_tree_per_iteration=2\n" in header:
        # Under a softmax the log-odds are the second class's trees less the first's.
        shares[::2] *= -1
    trees = [tree.scaled(it) for tree, it in zip(trees, shares, strict=True)]
    return Forest(trees, 0.0, True, conversion)


def _trees(records: list[dict[str, str]]) -> list[Tree]:
    """Read all trees at once, which is far quicker. Each has its splits first, then its leaves."""
    leaves = np.array([int(record["num_leaves"]) for record in records])
    owner, place = spread(2 * leaves - 1)
    splits = leaves[owner] - 1
    is_split = place < splits

    def by_node(name: str, nodes: Bools = is_split, kind: type = int) -> Any:
        numbers: Any = np.zeros(len(owner), kind)
        numbers[nodes] = _numbers(records, name, kind)
        return numbers

    kind, threshold = by_node("decision_type"), by_node("threshold", kind=float)
    is_categorical = kind & _IS_CATEGORICAL > 0
    # Where nothing was missing in training, NaN is read as 0.
    missing_left = np.where(
        kind >> 2 == _NOTHING_MISSING, threshold >= 0, kind & _DEFAULTS_LEFT > 0
    )
    # Leaves are numbered apart from splits, as -1, -2 and so on.
    left, right = (
        np.where(is_split, np.where(it < 0, splits + ~it, it), LEAF)
        for it in map(by_node, ("left_child", "right_child"))
    )
    feature, value = by_node("split_feature"), by_node("leaf_value", ~is_split, float)
    arrays = left, right, feature, threshold, missing_left & ~is_categorical, value

    def tree(record: dict[str, str], nodes: slice) -> Tree:
        categories = {}
        if "cat_boundaries" in record:
            words, ends = _integers(record["cat_threshold"]), _integers(record["cat_boundaries"])
            sets, listing = np.split(words, ends[1:-1]), np.flatnonzero(is_categorical[nodes])
            categories = {at: set_bits(sets[int(threshold[nodes][at])]) for at in listing.tolist()}
        fields: list[Any] = [*(it[nodes] for it in arrays), categories]
        return Tree(*fields)

    ends = np.cumsum(2 * leaves - 1).tolist()
    return list(map(tree, records, map(slice, [0, *ends], ends)))


def _numbers(records: list[dict[str, str]], name: str, kind: type) -> Any:
    return np.array(" ".join(record.get(name, "") for record in records).split(), kind)


class _LightGBMColumns(BoosterColumns):
    """The columns of a LightGBM booster.

    It lists the values of each column of category type, but not which columns those were. They
    need not be the ones that it splits as categories: codes are split so too, and ordered
    categories are not. The range that it saw in each column, and else the samples, tell.
    """

    joins_words = True

    def __init__(self, booster: Any) -> None:
        names = tuple(booster.feature_name())
        self.names, self.width = None if all(map(_NAMELESS.fullmatch, names)) else names, len(names)
        text = booster.model_to_string(num_iteration=1)
        ranges = _fields(_sections(text)[0])["feature_infos"].split()
        named = re.search(r"^\[categorical_feature: ([\d,]+)\]", text, re.MULTILINE)
        self._lists: list[list[Any]] = booster.pandas_categorical or []
        # "[low:high]" for numbers, "a:b:c" for codes, and "none" for a column that it never uses.
        self._seen = [np.array(re.findall(r"[^\[\]:]+", it.strip("noe")), float) for it in ranges]
        coded = [at for at, it in enumerate(ranges) if it[0] not in "[n"]
        self.has_categories = bool(self._lists or coded)
        declared = map(int, named[1].split(",") if named else ())
        # For each list of values, how much speaks for each feature's being the one that has it.
        self._weights = np.zeros((len(self._lists), len(ranges)))
        self._weights[:, [*coded, *declared]] = _SPLIT_AS_CATEGORY
        for weights, values in zip(self._weights, self._lists, strict=True):
            fits = [((it % 1 == 0) & (it >= -1) & (it < len(values))).all() for it in self._seen]
            weights[~np.array(fits)] = -np.inf

    def listed(self) -> Categories:
        found: Categories = {}
        for which, at in np.argwhere(_best_places(self._weights)).tolist():
            found.setdefault(at, []).extend(self._lists[which])
        return found

    def known(self) -> Categories:
        pairs = zip(_best_places(self._weights), self._lists, strict=True)
        return {int(row.argmax()): values for row, values in pairs if row.sum() == 1}

    def typed(self, columns: Cells) -> Cells:
        typed = {}
        for row, values in zip(self._places(columns), self._lists, strict=True):
            places = [at for at in np.flatnonzero(row).tolist() if at in columns]
            if row.sum() > 1 and not all(_is_own_code(columns[at], values) for at in places):
                raise InputError(
                    f"the LightGBM model does not say which column has the categories "
                    f"{quoted_list(values)}, and in these samples any of "
                    f"{quoted_list([columns[at].name for at in places])} could; give more samples"
                )
            for at in places[:1]:
                typed[at] = as_category(respelled(columns[at], values), pd.Index(values))
        # The rest of the columns in doubt were read as written, in case they held strings.
        rest = (at for at in self.listed() if at in columns and at not in typed)
        return typed | {at: numbers_if_possible(columns[at]) for at in rest}

    def _places(self, columns: Cells) -> Bools:
        """For each list of values, the features that it may belong to."""
        weights = self._weights.copy()
        # Only a column that fits some way to place all the lists needs a look.
        possible = _best_places(np.where(np.isfinite(weights), 0, weights))
        for which, at in np.argwhere(possible).tolist():
            if at in columns and possible[which].sum() > 1:
                weights[which, at] += self._evidence(at, columns[at], self._lists[which])
        return _best_places(weights)

    def _evidence(self, at: int, column: pd.Series, values: list[Any]) -> float:
        """How much better a column fits these values than the numbers that were seen in it."""
        if column.dtype == "category":
            return _HAS_THE_TYPE
        if not len(cells := column.dropna()):
            return 0.0
        listed, numbers = respelled(cells, values).isin(values).mean(), numbers_if_possible(cells)
        if numbers.dtype.kind not in "biuf":
            return float(_HOLDS_NO_NUMBERS + listed)
        seen, numbers = self._seen[at], numbers.astype(float)
        # Of a column that the model never uses, any number is as likely as another.
        plain = numbers.between(seen.min(), seen.max()).mean() if len(seen) else 0.5
        return float(listed - plain)


def _is_own_code(column: pd.Series, values: list[Any]) -> bool:
    """Whether the column gives the model the same numbers with the category type as without."""
    cells = numbers_if_possible(column.dropna().drop_duplicates()).tolist()
    return all(it in values and values.index(it) == it for it in cells)


def _best_places(weights: Floats) -> Bools:
    """Mark each cell in a heaviest assignment of the rows to columns that keeps their order."""

    def totals(weights: Floats) -> Floats:
        best = weights.copy()
        for before, row in pairwise(best):
            row += np.append(-np.inf, np.maximum.accumulate(before)[:-1])
        return best

    through = totals(weights) + totals(weights[::-1, ::-1])[::-1, ::-1] - np.nan_to_num(weights)
    return np.asarray(np.isfinite(through) & (through >= through.max(initial=-np.inf) - 1e-9))


def _check_model(text: str) -> None:
    """Refuse the text of a LightGBM model that is cut short or inconsistent."""
    if not _END.search(text):
        raise InputError("the LightGBM model is cut short")
    with as_damage("LightGBM"):
        start, *blocks = _sections(text)
        header = _fields(start)
        sizes = [len(block) for block in blocks]
        require("tree_sizes" not in header or _integers(header["tree_sizes"]).tolist() == sizes)
        require(not re.search(r"(?m)^objective[=\s]*$", start))
        classes = int(header["num_class"])
        require(classes == int(header["num_tree_per_iteration"]) > 0 == len(blocks) % classes)
        require(all(map(_RANGE.fullmatch, header["feature_infos"].split())))
        settings = text[text.index("\nparameters:\n") : text.rindex("\nend of parameters")]
        require(all(map(_SETTING.fullmatch, filter(None, settings.split("\n")[2:]))))
        for block in blocks:
            # LightGBM counts a tree's size in bytes.
            require(block.isascii() and all("=" in line for line in block.split("\n") if line))
            _check_tree(_fields(block), int(header["max_feature_idx"]) + 1)


def _check_tree(fields: dict[str, str], width: int) -> None:
    tree = {name: np.array(listed.split(), float) for name, listed in fields.items()}
    leaves, sets = int(fields["num_leaves"]), int(fields["num_cat"])
    require(len(tree["leaf_value"]) == leaves > 0 and len(tree["shrinkage"]) == 1)
    if int(fields.get("is_linear", 0)):
        counts, features = _integers(fields["num_features"]), _integers(fields["leaf_features"])
        require(len(counts) == len(tree["leaf_const"]) == leaves and counts.min() >= 0)
        require(counts.sum() == len(features) == len(tree["leaf_coeff"]))
        require(within(features, width))
    if leaves == 1:
        return
    for names, count in ((_BY_LEAF, leaves), (_BY_SPLIT, leaves - 1)):
        require(all(len(tree[name]) == count for name in names if name in tree))
    # Leaves are numbered -1, -2 and so on. Each node but the root has one parent.
    children = np.sort(_integers(f"{fields['left_child']} {fields['right_child']}"))
    require(np.array_equal(children, np.delete(np.arange(-leaves, leaves - 1), leaves)))
    require(within(_integers(fields["split_feature"]), width))
    require(within(tree["threshold"][tree["decision_type"] % 2 == 1], sets))
    if sets:
        bounds = _integers(fields["cat_boundaries"])
        require(len(bounds) == sets + 1)
        require(rises_to(bounds, len(_integers(fields["cat_threshold"]))))
