"""Adversarial feature selection, as a scikit-learn selector."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV
from sklearn.utils import ClassifierTags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from stockade._util import parallel, progress
from stockade._util.arrays import Bools, Ints, one_thread
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.defenses.selection.checkpoint import Checkpoint, FinishedStep, fingerprint_of
from stockade.defenses.selection.folds import folds_for
from stockade.defenses.selection.picker import CandidatePicker, picker_for
from stockade.defenses.selection.task import SelectionStep, SelectionTask, merits
from stockade.models.base import two_classes
from stockade.models.column_subsets import (
    columns_read,
    for_columns,
    group_leaders,
    may_read_names,
    positions_of,
)
from stockade.models.wrapped_input import Wrapper, input_tags_of, validated
from stockade.samples.containers import is_frame, take_columns
from stockade.threat.containers.wrapping import container_of
from stockade.threat.model import ThreatModel
from stockade.threat.one_hot.groups import folded
from stockade.threat.reach import on_columns


class AdversarialFeatureSelector(Wrapper, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Selects the features on which a classifier is both accurate and hard to evade.

    Each step adds, or removes, the column with the largest ``G + security_weight * S / max S``.
    G is the cross-validated score and S the cross-validated hardness (Zhang et al., 2016).

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        `LinearSVC` by default. A search object is tuned anew for every candidate, as in the paper.
    n_features_to_select : int or float, optional
        A number or a share of the columns; half by default. It includes `fixed_features`, and a
        group counts as one.
    direction : {"forward", "backward"}
        Start from no columns and add, or from all and remove.
    security_weight : float
        The paper's λ. With 0 this is ordinary selection.
    threat : ThreatModel, optional
        On the columns of `X`. One that gives only `words` takes every column for a word.
    cv : int, splitter or iterable of folds
        A number of folds keeps the copies of a sample, or each of `fit`'s `groups`, on one side.
    n_jobs : int, optional
        Processes for the exhaustive and RBF paths. By default, those of `stockade.workers`.
    feature_groups : list of lists of columns, optional
        Columns that are added or removed together, by name or position.
    fixed_features : list of columns, optional
        Columns that are always selected, by name or position, with the rest of their groups.
    at_most : bool
        Keep the best subset of at most that size, in place of the one of exactly that size.
    scoring : str or callable, optional
        For G. Accuracy by default.
    budget : float
        The largest cost that S counts.
    fpr : float, optional
        Measure S at the threshold for this false-positive rate, not at the estimator's own.
    param_grid : dict, optional
        Tune these parameters before each step, on the columns selected so far.
    method : {"auto", "exhaustive"}
        "auto" takes a quicker path for linear SVMs, logistic regression and RBF SVMs.
    shortlist : int, optional
        How many of the best candidates that path looks at again. For a linear model they are
        refitted exactly: 24, or more in early steps. For an RBF SVM they get the full attack: none.
    checkpoint : path, optional
        Finished steps are written here, and a later `fit` on the same data resumes from them.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.
    verbose : bool
        Show a progress bar.
    random_state : int, optional
        For the folds.

    Attributes
    ----------
    support_ : ndarray of bool
        Which columns are selected.
    path_ : DataFrame
        For each step: the `size` after it, the `column` and `feature` that it added or removed,
        and the `generalisation` and `security` reached. For a group, `column` is the first of its
        positions and `feature` a tuple.
    reduced_estimator_ : estimator
        An unfitted copy of `estimator` whose settings refer to the selected columns alone.

    Examples
    --------
    Column 0 tells the classes apart best, but an attacker can change it.

    >>> y = np.arange(200) % 2
    >>> X = y[:, None] ^ (np.random.default_rng(0).random((200, 8)) < [0, 0.1, *[0.5] * 6])
    >>> threat = ThreatModel(columns={1: {"direction": "fixed"}})
    >>> selector = AdversarialFeatureSelector(n_features_to_select=2, threat=threat).fit(X, y)
    >>> np.flatnonzero(selector.support_at(1))
    array([1])
    """

    def __init__(
        self,
        estimator: Any = None,
        n_features_to_select: float | None = None,
        direction: str = "forward",
        security_weight: float = 0.5,
        threat: ThreatModel | None = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        *,
        feature_groups: Any = None,
        fixed_features: Any = None,
        at_most: bool = False,
        scoring: Any = None,
        budget: float = 50,
        fpr: float | None = None,
        param_grid: Mapping[str, Sequence[Any]] | None = None,
        method: str = "auto",
        shortlist: int | None = None,
        checkpoint: str | PathLike[str] | None = None,
        malicious: Any = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.n_features_to_select = n_features_to_select
        self.direction = direction
        self.security_weight = security_weight
        self.threat = threat
        self.cv = cv
        self.n_jobs = n_jobs
        self.feature_groups = feature_groups
        self.fixed_features = fixed_features
        self.at_most = at_most
        self.scoring = scoring
        self.budget = budget
        self.fpr = fpr
        self.param_grid = param_grid
        self.method = method
        self.shortlist = shortlist
        self.checkpoint = checkpoint
        self.malicious = malicious
        self.verbose = verbose
        self.random_state = random_state

    @interruptible()
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Select features.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            Whatever table `estimator` takes.
        y : array-like
            Labels of two classes.
        groups : array-like, optional
            A label for each sample. Samples that share one stay on one side of every fold.

        Returns
        -------
        self
        """
        self._check_parameters()
        task = self._task(X, y, groups)
        names, width = getattr(self, "feature_names_in_", None), self.n_features_in_
        self._leaders = leaders = group_leaders(self.feature_groups, names, width)
        fixed = () if self.fixed_features is None else self.fixed_features
        is_fixed = np.isin(leaders, leaders[positions_of(fixed, names, width, "fix")])
        is_read = np.isin(leaders, leaders[columns_read(self._template(), task.X)])
        is_forward = self.direction == "forward"
        self._start = is_fixed if is_forward else is_fixed | is_read

        # The estimator needs something to read.
        fewest = self._count(is_fixed) + (not is_read[is_fixed].any())
        size, first = self._size(fewest, self._count(is_fixed | is_read)), self._count(self._start)
        count = abs((fewest if self.at_most and not is_forward else size) - first)
        fingerprint = self._fingerprint(task, is_fixed) if self.checkpoint else ""
        record = Checkpoint(self.checkpoint, fingerprint)
        with progress.bars() if self.verbose else nullcontext(), parallel.workers(self.n_jobs):
            self._take_steps(task, record, np.unique(leaders[is_read & ~is_fixed]), count)

        steps = record.steps[:count]
        self._steps = {
            "size": first + np.arange(1, count + 1) * (1 if is_forward else -1),
            "column": np.array([step.column for step in steps], dtype=np.int64),
            "generalisation": np.array([step.generalisation for step in steps]),
            "security": np.array([step.security for step in steps]),
        }
        self._was_forward = is_forward
        if self.at_most and count:
            size = self._best_size(task, size, may_stay=is_forward and first == fewest)
        self.n_features_to_select_, self.support_ = size, self.support_at(size)
        selected = np.flatnonzero(self.support_)
        self.reduced_estimator_ = for_columns(self._template(), task.X, selected)
        return self

    @property
    def path_(self) -> pd.DataFrame:
        check_is_fitted(self)
        path = pd.DataFrame(self._steps)
        names = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        moved = (names[self._leaders == column].tolist() for column in self._steps["column"])
        path.insert(2, "feature", [it[0] if len(it) == 1 else tuple(it) for it in moved])
        return path

    def support_at(self, size: int) -> Bools:
        """The columns that were selected when there were this many.

        Parameters
        ----------
        size : int
            Any size that the selection passed through. A group counts as one.

        Returns
        -------
        ndarray of bool
            One for each column.
        """
        check_is_fitted(self)
        taken = (size - self._count(self._start)) * (1 if self._was_forward else -1)
        if not 0 <= taken <= len(self._steps["column"]):
            raise InputError(f"the selection never had {size} features")
        return np.asarray(self._start ^ np.isin(self._leaders, self._steps["column"][:taken]))

    def _count(self, columns: Bools) -> int:
        """How many features these columns are, where a group is one."""
        return len(np.unique(self._leaders[columns]))

    def _take_steps(self, task: SelectionTask, record: Checkpoint, free: Ints, count: int) -> None:
        """Take steps until `record` has `count`. `free` are the candidates at the start."""
        start, is_forward = np.flatnonzero(self._start), self.direction == "forward"
        grouped = np.flatnonzero(np.bincount(self._leaders) > 1).tolist()
        groups = {leader: np.flatnonzero(self._leaders == leader) for leader in grouped}
        picker, tuned = None, {}
        with progress.task("Selecting features", count) as advance, one_thread():
            advance(min(len(record.steps), count))
            while len(record.steps) < count:
                taken = [step.column for step in record.steps]
                moved = np.array([at for it in taken for at in groups.get(it, [it])], np.int64)
                selected = np.append(start, moved) if is_forward else np.setdiff1d(start, moved)
                step = SelectionStep(selected, np.setdiff1d(free, taken), is_forward, groups)
                parameters = self._tuned(task, selected)
                if picker is None or parameters != tuned:
                    picker, tuned = self._picker(task, parameters), parameters
                column, measures = picker.pick(step, self.security_weight)
                record.add(FinishedStep(column, *measures.tolist()))
                advance(1)

    def _picker(self, task: SelectionTask, parameters: dict[str, Any]) -> CandidatePicker:
        estimator = clone(self._template()).set_params(**parameters)
        return picker_for(estimator, task, self.method == "auto", self.shortlist)

    def _tuned(self, task: SelectionTask, selected: Ints) -> dict[str, Any]:
        """The best of `param_grid` on the selected columns, or on all before there are any."""
        if not self.param_grid:
            return {}
        is_read = columns_read(self._template(), task.X)
        columns = np.sort(selected) if is_read[selected].any() else np.arange(len(is_read))
        reduced = for_columns(self._template(), task.X, columns)
        search = GridSearchCV(
            reduced, self.param_grid, scoring=self.scoring, cv=task.folds, refit=False
        )
        return dict(search.fit(take_columns(task.X, columns), task.y).best_params_)

    def _best_size(self, task: SelectionTask, most: int, may_stay: bool) -> int:
        """The smallest of the best sizes. With `may_stay`, the fixed columns alone compete too."""
        sizes = self._steps["size"]
        measures = np.array([self._steps["generalisation"], self._steps["security"]])
        if may_stay:
            # The fixed columns are measured as if they were one group that is added to none.
            start = np.flatnonzero(self._start)
            step = SelectionStep(start[:0], start[:1], True, {int(start[0]): start})
            picker = self._picker(task, self._tuned(task, start))
            sizes = np.append(sizes, self._count(self._start))
            measures = np.column_stack([measures, picker.exact(step, True)])
        values = merits(measures[:, sizes <= most], self.security_weight)
        return int(sizes[sizes <= most][values == np.nanmax(values)].min())

    def _task(self, X: Any, y: Any, groups: Any) -> SelectionTask:
        y, given = validate_data(self, y=y), X
        needs_finite = not input_tags_of(self._template()).allow_nan
        threat = on_columns(self.threat)
        keeps_names = may_read_names(self._template()) or threat.has_rules
        X = validated(self, X, True, keeps_names, needs_finite)
        check_consistent_length(X, y)
        if X.shape[1] < 2:
            raise InputError("there is only 1 feature(s), so there is nothing to select")
        _, malicious = two_classes(y, self.malicious)
        table = container_of(given if is_frame(given) else X)
        one_hot = [group.members.tolist() for group in folded(threat, table, table).one_hot]
        if threat.columns and not threat.has_rules:
            rules = {table.position(key): rule for key, rule in threat.columns.items()}
            threat = replace(threat, columns=rules)
        seed = int(check_random_state(self.random_state).randint(2**31))
        folds = folds_for(self.cv, X, y, y == malicious, groups, seed)
        is_accuracy = self.scoring in (None, "accuracy")
        scorer = None if is_accuracy else check_scoring(self._template(), self.scoring)
        return SelectionTask(
            X, y, malicious, folds, threat, self.budget, scorer, self.fpr, seed, one_hot
        )

    def _size(self, fewest: int, most: int) -> int:
        wanted = self.n_features_to_select
        if wanted is None or wanted == "auto":  # type: ignore[comparison-overlap]
            return max(most // 2, fewest)
        if not (isinstance(wanted, Integral) and wanted >= 1):
            if isinstance(wanted, Real) and 0 < wanted <= 1:
                return max(int(wanted * most), fewest)
            raise InputError(f"n_features_to_select must be 1 or more, or a share, not {wanted!r}")
        if wanted > most and not self.at_most:
            unit = "columns" if self.feature_groups is None else "groups and single columns"
            raise InputError(f"cannot select {wanted} features from {most} {unit}")
        if wanted < fewest:
            raise InputError(
                f"n_features_to_select includes the fixed_features, so it must be {fewest} or more"
            )
        return min(int(wanted), most)

    def _check_parameters(self) -> None:
        for name, wanted, is_met in (
            ("direction", "forward or backward", lambda it: it in ("forward", "backward")),
            ("method", "auto or exhaustive", lambda it: it in ("auto", "exhaustive")),
            ("security_weight", "0 or more", lambda it: 0 <= it < np.inf),
            ("budget", "above 0", lambda it: 0 < it < np.inf),
            ("fpr", "at least 0 and under 1", lambda it: it is None or 0 <= it < 1),
            ("shortlist", "1 or more", lambda it: it is None or it >= 1),
        ):
            if not is_met(value := getattr(self, name)):
                raise InputError(f"{name} must be {wanted}, not {value!r}")
        if self.checkpoint and not isinstance(self.random_state, Integral):
            raise InputError("a checkpoint can be resumed only if random_state is a whole number")

    def _fingerprint(self, task: SelectionTask, is_fixed: Bools) -> str:
        """All that decides the path. The size does not, so a run can also be extended."""
        names = "direction security_weight budget fpr param_grid method shortlist".split()
        settings = [getattr(self, name) for name in names]
        if is_fixed.any() or (self._leaders != np.arange(len(is_fixed))).any():
            settings += [self._leaders.tolist(), np.flatnonzero(is_fixed).tolist()]
        return fingerprint_of(task, self._template(), self.scoring, settings)

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Fill in what a selector lacks that was saved before there were groups."""
        lacking: dict[str, Any] = {"feature_groups": None, "fixed_features": None}
        if "_was_forward" in state:
            width, was_backward = state["n_features_in_"], not state["_was_forward"]
            lacking |= {"_leaders": np.arange(width), "_start": np.full(width, was_backward)}
        super().__setstate__(lacking | state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_was_forward")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
