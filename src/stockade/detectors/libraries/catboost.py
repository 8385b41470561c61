"""The adapter for CatBoost, whose classifier holds its trees itself."""

import json
import subprocess
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.errors import InputError
from stockade._util.formatting import quoted
from stockade.detectors.class_forest import ClassForest
from stockade.detectors.forest import Forest
from stockade.detectors.libraries import catboost_trees as trees
from stockade.detectors.libraries.base import BoosterColumns, BoosterLibrary, Categories, Cells
from stockade.detectors.libraries.catboost_classes import class_forest_of
from stockade.detectors.libraries.damage import as_damage, require
from stockade.detectors.pipeline.parts import behaves_as
from stockade.io.tables.raw_table import MISSING

_TRUSTED = {"catboost.core": "CatBoostClassifier"}
_BINARY = ("Logloss", "CrossEntropy")
_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
# The settings that need validation data or other hosts, print, or use files start so.
_TIED = tuple(
    """od_ early_stopping use_best_model best_model eval_fraction callback verbose silent
    logging_level train_dir save_snapshot snapshot output_ input_borders node_
    file_with_hosts""".split()
)
_QUIET = {"logging_level": "Silent", "allow_writing_files": False}
# What an empty cell or a flag may have been in training, where categories were texts or integers.
_OTHER_SPELLINGS = {"": ("nan", "None", "<NA>"), "true": ("True", "1"), "false": ("False", "0")}
# CatBoost follows a file's indices without looking, so another process takes the risk first.
_TRIAL = """
import os, sys, catboost
model = catboost.CatBoost().load_model(sys.argv[1], sys.argv[2])
if not model.get_text_feature_indices() + model.get_embedding_feature_indices():
    model.predict([[0] * len(model.feature_names_)], thread_count=1)
    try:
        model.save_model(sys.argv[3], "json")
    except catboost.CatBoostError as error:
        if not str(error).endswith("inf"):
            raise
        os.remove(sys.argv[3])
"""


class CatBoost(BoosterLibrary):
    name, package, distributions = "CatBoost", "catboost", ("catboost",)
    # The classifier is what a skops file stores, and `CatBoost` is the base of all models.
    booster_class, wrapper_class = "CatBoostClassifier", "CatBoost"
    trusted_types = _TRUSTED
    file_start = rb'CBM1|\s*\{\s*"(ctr_data|features_info|model_info|oblivious_trees)"'

    def is_booster(self, model: Any) -> bool:
        """Whether it is one of the models that give scores and no labels."""
        is_own = isinstance(model, getattr(self.module, self.wrapper_class, ()))
        return is_own and not super().is_booster(model)

    def booster_in(self, model: Any) -> Any:
        return model

    def read_file(self, content: bytes) -> Any:
        with TemporaryDirectory() as folder:
            model = self.module.CatBoost().load_model(*_checked_file(content, folder))
        return self.module.to_classifier(model) if _is_classifier(model) else model

    def check_stored(self, state: dict[str, Any], read_member: Callable[[str], bytes]) -> None:
        if "__model" in state:
            with TemporaryDirectory() as folder:
                _checked_file(read_member(state["__model"]["file"]), folder)

    def predictor(self, booster: Any) -> tuple[Callable[[Any], Any], bool]:
        if not _is_classifier(booster):
            return booster.predict, False
        if self.class_count(booster) > 2:
            return lambda samples: booster.predict(samples, prediction_type="Probability"), False
        return lambda samples: booster.predict(samples, prediction_type="Probability")[:, 1], True

    def class_count(self, booster: Any) -> int:
        return max(len(booster.classes_), 2)

    def columns(self, booster: Any) -> BoosterColumns:
        return _CatBoostColumns(booster)

    def columns_of(self, model: Any) -> BoosterColumns | None:
        return self.columns(model) if self.owns(model) and model.is_fitted() else None

    def forest(self, model: Any, for_probabilities: bool) -> Forest | None:
        kinds = self.module.CatBoostClassifier, self.module.CatBoostRegressor, self.module.CatBoost
        document = trees.exported(model) if behaves_as(model, *kinds) else None
        return trees.forest_of(document, model.feature_names_) if document else None

    def class_forest(self, model: Any) -> ClassForest | None:
        is_plain = behaves_as(model, self.module.CatBoostClassifier, self.module.CatBoost)
        return class_forest_of(model) if is_plain else None

    def name_of(self, model: Any) -> str:
        if (document := trees.exported(model)) is None:
            return "CatBoost on texts, embeddings or infinite numbers"
        if trees.forest_of(document, model.feature_names_) is None:
            return "CatBoost's counters over so many categories (train with max_ctr_complexity=1)"
        return super().name_of(model)

    def decision_probability(self, model: Any) -> float:
        # Under a softmax it takes the likelier class, whatever threshold is set.
        is_softmax = np.size(model.get_scale_and_bias()[1]) > 1
        return 0.5 if is_softmax else float(model.get_probability_threshold())

    def monotone_settings(self, model: Any, signs: list[int]) -> dict[str, Any] | None:
        return None

    def clonable(self, model: Any) -> Any:
        if self.is_booster(model):
            return model
        given = model.get_params()
        settings = {name: it for name, it in given.items() if not name.startswith(_TIED)}
        if model.is_fitted():
            settings = {name: it for name, it in settings.items() if name not in _ROUNDS}
            # It picks its rate by the number of rounds, which an early stop has changed.
            settings["iterations"] = model.tree_count_
            if "eta" not in settings and model.learning_rate_:
                settings["learning_rate"] = model.learning_rate_
            for kind in ("cat", "text", "embedding"):
                if positions := getattr(model, f"get_{kind}_feature_indices")():
                    settings[f"{kind}_features"] = positions
        if isinstance(weights := settings.get("class_weights"), dict):
            settings |= {"class_names": sorted(weights)}
            settings |= {"class_weights": [weights[it] for it in sorted(weights)]}
        settings = {name: _immutable(it) for name, it in settings.items()}
        return type(model)().set_params(**settings | _QUIET)

    def training_sizes(self, part: Any) -> Iterator[float]:
        if part.is_fitted() and part.tree_count_:
            yield float(part.get_leaf_weights()[: part.get_tree_leaf_counts()[0]].sum())

    def attach(self, model: Any, name: str, record: bytes) -> None:
        # CatBoost saves and copies no attribute that it does not know.
        model.get_metadata()[name] = b64encode(record).decode()

    def attached(self, model: Any, name: str) -> bytes | None:
        encoded = model.get_metadata().get(name) if model.is_fitted() else None
        return None if encoded is None else b64decode(encoded)

    def default_wrapper(self) -> Any:
        return self.module.CatBoostClassifier(iterations=100, **_QUIET)


def _is_classifier(model: Any) -> bool:
    return len(model.classes_) > 0 or model.get_all_params().get("loss_function") in _BINARY


def _immutable(setting: Any) -> Any:
    """A setting that `clone` accepts. CatBoost copies lists and mappings, which it takes amiss."""
    if isinstance(setting, dict) and all(np.isscalar(it) for it in setting.values()):
        return ",".join(f"{key}:{value}" for key, value in setting.items())
    setting = setting.tolist() if isinstance(setting, np.ndarray | pd.Index) else setting
    return tuple(setting) if isinstance(setting, list) else setting


def _checked_file(content: bytes, folder: str) -> tuple[str, str]:
    """Write a model into the folder, unless it is damaged. Gives its path and format."""
    kind = "cbm" if content.startswith(b"CBM1") else "json"
    path, export = Path(folder, "model"), Path(folder, "export.json")
    path.write_bytes(content)
    with as_damage("CatBoost"):
        if kind == "json":
            trees.check_document(json.loads(content))
        command = [sys.executable, "-P", "-c", _TRIAL, str(path), kind, str(export)]
        trial = subprocess.run(command, capture_output=True, check=False)
        if b"No module named 'catboost'" in trial.stderr:
            raise InputError("this model needs catboost: pip install catboost")
        require(trial.returncode == 0)
        if kind == "cbm" and export.exists():
            trees.check_document(json.loads(export.read_bytes()))
    return str(path), kind


class _CatBoostColumns(BoosterColumns):
    """The columns of a CatBoost model. It cannot list its categories, but can recognise them."""

    def __init__(self, model: Any) -> None:
        names = tuple(model.feature_names_)
        self.width, self._model = len(names), model
        self.names = None if names == tuple(map(str, range(len(names)))) else names
        self._categorical = model.get_cat_feature_indices()
        self._as_written = self._categorical + model.get_text_feature_indices()
        self.has_categories = bool(self._as_written)

    def listed(self) -> Categories:
        # So a column is read as it is written: 007 is not 7, and NA is no gap.
        words = [form for it in MISSING for form in (it, it.upper(), it.title())]
        return {at: [*words, "NaN"] for at in self._as_written}

    def known(self) -> Categories:
        return {}

    def typed(self, columns: Cells) -> Cells:
        return {at: self._typed(at, columns[at]) for at in self._as_written if at in columns}

    @cached_property
    def _hashed(self) -> dict[int, trees.HashedCategories]:
        document = trees.exported(self._model)
        return trees.hashed_categories(document) if document else {}

    def _typed(self, at: int, column: pd.Series) -> pd.Series:
        cells, values = pd.factorize(column.astype(object).fillna(""))
        texts = [trees.spelled(it) or str(it) for it in values]
        if known := self._hashed.get(at):
            ways = [
                [it, it.removesuffix(".0"), *_OTHER_SPELLINGS.get(it.lower(), ())] for it in texts
            ]
            tried = [way for it in ways for way in it]
            seen = {
                way for way, place in zip(tried, known.places(tried), strict=True) if place >= 0
            }
            texts = [next(filter(seen.__contains__, it), it[0]) for it in ways]
            if "" in texts and "" not in seen:
                raise InputError(
                    f"column {quoted(column.name)} has empty cells, and CatBoost takes no gap "
                    "among categories; fill them as you did in training"
                )
        return pd.Series(np.array(texts, object)[cells], column.index, "category", column.name)
