"""Training an estimator on some of its columns, although its settings refer to all of them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import Pipeline

from stockade._util.arrays import Bools, Ints
from stockade._util.errors import InputError, failing_as
from stockade.samples.containers import column_names
from stockade.threat.declaration import with_one_hot_among
from stockade.threat.model import ThreatModel

# scikit-learn's name for each setting, and that of LightGBM and XGBoost.
_SIGNS = ("monotonic_cst", "monotone_constraints")
_INTERACTIONS = ("interaction_cst", "interaction_constraints")


@contextmanager
def explaining_subsets(estimator: Any, X: Any, y: Any) -> Iterator[None]:
    """Say so if the estimator fails on some of the columns of `X`, but trains on all of them."""
    try:
        yield
    except Exception:
        # A fault that has nothing to do with the missing columns is raised as it is.
        clone(estimator).fit(X, y)
        with failing_as(
            "the estimator trains on all the columns but not on a part of them; "
            "if it picks columns, let a ColumnTransformer do that"
        ):
            raise


def for_columns(estimator: Any, X: Any, columns: Ints) -> Any:
    """An unfitted copy whose settings refer to just these columns of `X`, in rising order."""
    is_kept = np.zeros(X.shape[1], bool)
    is_kept[columns] = True
    reduced = clone(estimator)
    _reduce(reduced, pd.Index(column_names(X) or range(len(is_kept))), is_kept, True)
    return reduced


def columns_read(estimator: Any, X: Any) -> Bools:
    """Which columns reach the estimator. A `ColumnTransformer` in front may drop some."""
    names, is_read = pd.Index(column_names(X) or range(X.shape[1])), np.zeros(X.shape[1], bool)
    for part in (it for it, before in _parts(estimator) if not before and not _inner(it)):
        if not isinstance(part, ColumnTransformer):
            return np.ones_like(is_read)
        is_left = np.ones_like(is_read)
        for _, branch, selection in part.transformers:
            at = selected_positions(selection(X) if callable(selection) else selection, names)
            is_read[at] |= branch != "drop"
            is_left[at] = False
        is_read |= is_left & (part.remainder != "drop")
    return is_read if is_read.any() else ~is_read


def may_read_names(estimator: Any) -> bool:
    """Whether the estimator may tell a frame of numbers from an array of them."""
    return any(
        isinstance(part, Pipeline)
        or any(isinstance(getattr(part, it, None), dict) for it in _SIGNS)
        or isinstance(getattr(part, "interaction_constraints", None), list | tuple)
        or _are_names(_categorical_features(part))
        or _are_names(_columns_of_threat(part))
        or _has_rules(part)
        for part, _ in _parts(estimator)
    )


def positions_of(keys: Any, names: Any, width: int, verb: str) -> Ints:
    """The sorted positions of columns that a user gives by name or position."""
    places = {} if names is None else {name: at for at, name in enumerate(names)}
    found = []
    for key in keys if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]:
        at = places.get(key) if isinstance(key, str) else key
        if isinstance(at, bool) or not (isinstance(at, Integral) and 0 <= int(at) < width):
            raise InputError(f"cannot {verb} {key!r}, which is not a column")
        found.append(at)
    return np.unique(np.array(found, dtype=np.int64))


def group_leaders(feature_groups: Any, names: Any, width: int) -> Ints:
    """For each column, the first column of its group. One that is in no group leads its own."""
    leaders, is_grouped = np.arange(width), np.zeros(width, bool)
    if isinstance(feature_groups, dict):
        feature_groups = feature_groups.values()
    for group in () if feature_groups is None else feature_groups:
        if isinstance(group, str | Integral):
            raise InputError(f"feature_groups must hold lists of columns, not {group!r}")
        members = positions_of(group, names, width, "group")
        if len(twice := members[is_grouped[members]]):
            name = int(twice[0]) if names is None else names[twice[0]]
            raise InputError(f"column {name!r} is in two of the feature_groups")
        leaders[members], is_grouped[members] = members[:1], True
    return leaders


def _reduced_threat(threat: ThreatModel, names: pd.Index, is_kept: Bools) -> ThreatModel:
    """The threat model for the columns that are kept. Rules by position are numbered anew."""
    places, threat = np.cumsum(is_kept) - 1, threat if is_kept.all() else _without_rules(threat)

    def new_key(key: Any) -> Any:
        is_name = isinstance(key, str) and key in names
        at = names.get_loc(key) if is_name else int(key) if str(key).isdecimal() else len(names)
        if at >= len(names):
            return key
        return (key if is_name else int(places[at])) if is_kept[at] else None

    rules = {new_key(key): rule for key, rule in (threat.columns or {}).items()}
    rules.pop(None, None)
    return with_one_hot_among(replace(threat, columns=rules), new_key)


def _without_rules(threat: ThreatModel) -> ThreatModel:
    """With no rules between columns, which may name any. Those that they drive move freely."""
    columns, actions = dict(threat.columns or {}), (threat.actions or {}).values()
    for key in (*(threat.derived or ()), *(key for it in actions for key in it["changes"])):
        columns[key] = {**columns.get(key, {}), "direction": "any"}
    return replace(threat, columns=columns, relations=None, derived=None, actions=None)


def _reduce(estimator: Any, names: pd.Index, is_kept: Bools, has_places: bool) -> None:
    """Change the settings in place. Names hold at any depth; positions only while columns stay."""
    for part, before in _parts(estimator):
        in_place = has_places and all(map(_keeps_places, before))
        if isinstance(part, ColumnTransformer):
            for _, branch, selection in part.transformers:
                is_known = in_place and not callable(selection)
                at = selected_positions(selection, names) if is_known else np.arange(len(names))
                _reduce(branch, names[at], is_kept[at], is_known)
            part.transformers = [
                (name, branch, _reduced(selection, names, is_kept, in_place))
                for name, branch, selection in part.transformers
            ]
        if (categories := _categorical_features(part)) is not None:
            part.categorical_features = _reduced(categories, names, is_kept, in_place) or None
        for setting in _SIGNS:
            if (signs := getattr(part, setting, None)) is not None:
                part.set_params(**{setting: _reduced_signs(signs, names, is_kept, in_place)})
        for setting in _INTERACTIONS:
            if isinstance(groups := getattr(part, setting, None), list | tuple):
                left = (_reduced(list(it), names, is_kept, in_place) for it in groups)
                part.set_params(**{setting: [it for it in left if it] or None})
        if in_place and (_columns_of_threat(part) or _has_rules(part)):
            part.threat = _reduced_threat(part.threat, names, is_kept)


def _reduced_signs(signs: Any, names: pd.Index, is_kept: Bools, in_place: bool) -> Any:
    """Monotone constraints by name, in a sequence, or in a booster's string such as "(1,0)"."""
    if isinstance(signs, dict):
        return {key: signs[key] for key in signs if key not in names[~is_kept]}
    each = [int(it) for it in re.findall(r"-?\d+", signs)] if isinstance(signs, str) else signs
    # XGBoost lets the sequence end early.
    if not in_place or len(each) > len(is_kept):
        return signs
    kept = np.asarray(each)[is_kept[: len(each)]].tolist()
    if isinstance(signs, str):
        return signs[:1].strip("-01") + ",".join(map(str, kept)) + signs[-1:].strip("01")
    return tuple(kept) if isinstance(signs, tuple) else kept


def _reduced(selection: Any, names: pd.Index, is_kept: Bools, in_place: bool) -> Any:
    """A selection of columns, less those that are gone. A function selects among what is left."""
    if _are_names(selection):
        kept = [name for name in np.atleast_1d(selection).tolist() if name not in names[~is_kept]]
    elif in_place and not callable(selection):
        at = selected_positions(selection, names)
        kept = (np.cumsum(is_kept) - 1)[at[is_kept[at]]].tolist()
    else:
        return selection
    # A vectoriser takes one column, not a list of one.
    return kept[0] if kept and np.isscalar(selection) else kept


def selected_positions(selection: Any, names: pd.Index) -> Ints:
    """The columns that a `ColumnTransformer` selects by name, position, slice or mask."""
    if _are_names(selection):
        found = names.get_indexer_for(np.atleast_1d(selection))
        return np.asarray(found[found >= 0])
    if not isinstance(selection, slice):
        selection = np.atleast_1d(selection).tolist()
    elif isinstance(selection.start, str) or isinstance(selection.stop, str):
        selection = names.slice_indexer(selection.start, selection.stop, selection.step)
    return np.asarray(np.arange(len(names))[selection])


def _parts(estimator: Any, before: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """The estimator and those inside it, each with the steps that samples take to reach it."""
    yield estimator, before
    for part in _inner(estimator):
        yield from _parts(part, before)
        before = (*before, part) if isinstance(estimator, Pipeline) else before


def _inner(estimator: Any) -> list[Any]:
    """A pipeline's steps, a union's or committee's members, or what a wrapper wraps."""
    if isinstance(estimator, Pipeline):
        return [step for _, step in estimator.steps if step not in (None, "passthrough")]
    for attribute in ("transformer_list", "estimators"):
        if isinstance(members := getattr(estimator, attribute, None), list):
            return [member[-1] if isinstance(member, tuple) else member for member in members]
    # A clone shares the model inside a frozen one with the user, so that must not be changed.
    wrapped = (
        None if isinstance(estimator, FrozenEstimator) else getattr(estimator, "estimator", None)
    )
    return [] if wrapped is None else [wrapped]


def _keeps_places(step: Any) -> bool:
    if isinstance(step, Pipeline):
        return all(map(_keeps_places, _inner(step)))
    # An imputer's indicators come after the columns.
    return isinstance(step, OneToOneFeatureMixin | SimpleImputer | KNNImputer)


def _are_names(selection: Any) -> bool:
    return any(isinstance(key, str) for key in np.atleast_1d(selection).tolist())


def _categorical_features(part: Any) -> Any:
    selection = getattr(part, "categorical_features", None)
    return None if isinstance(selection, str) else selection


def _has_rules(part: Any) -> bool:
    return isinstance(threat := getattr(part, "threat", None), ThreatModel) and threat.has_rules


def _columns_of_threat(part: Any) -> list[Any]:
    if not isinstance(threat := getattr(part, "threat", None), ThreatModel):
        return []
    return [*(threat.columns or ()), *(key for group in threat.one_hot_groups for key in group)]
