"""Adversarial feature selection, as a scikit-learn selector."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from sklearn.utils import ClassifierTags, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from stockade._util import parallel, progress
from stockade._util.arrays import Bools, one_thread
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.defenses.selection.checkpoint import Checkpoint, Taken
from stockade.defenses.selection.folding import folds_for
from stockade.defenses.selection.judges import jury_for
from stockade.defenses.selection.setting import Setting, Step, merits
from stockade.models.labels import two_classes
from stockade.samples.containers import is_numeric, take_columns
from stockade.threat.containers.containers import container_of
from stockade.threat.model import ThreatModel
from stockade.threat.reach import on_columns


class AdversarialFeatureSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Selects the features on which a classifier is both accurate and hard to evade.

    Each step adds, or removes, the column with the largest ``G + security_weight * S / max S``.
    G is the cross-validated score and S the cross-validated hardness (Zhang et al., 2016).

    Parameters
    ----------
    estimator : classifier, optional
        `LinearSVC` by default. A search object is tuned anew for every candidate, as in the paper.
    n_features_to_select : int or float, optional
        A number or a share of the columns; half by default.
    direction : {"forward", "backward"}
    security_weight : float
        The paper's λ. With 0 this is ordinary selection.
    threat : ThreatModel, optional
        On the columns of `X`. One that gives only `words` takes every column for a word.
    cv : int, splitter or iterable of folds
    n_jobs : int, optional
        Processes for the exhaustive and RBF paths. By default, those of `stockade.workers`.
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
    path_ : DataFrame
        For each step: the `size` after it, the `column` and `feature` that it added or removed,
        and the `generalisation` and `security` reached.

    Examples
    --------
    Column 0 tells the classes apart best, but an attacker can change it.

    >>> y = np.arange(200) % 2
    >>> X = y[:, None] ^ (np.random.default_rng(0).random((200, 8)) < [0, 0.1, *[0.5] * 6])
    >>> threat = ThreatModel(columns={1: {"direction": "fixed"}})
    >>> AdversarialFeatureSelector(n_features_to_select=1, threat=threat).fit(X, y).path_.column[0]
    np.int64(1)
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
    def fit(self, X: Any, y: Any, groups: Any = None) -> "AdversarialFeatureSelector":
        """Select features. No group is on both sides of a fold."""
        self._check_parameters()
        setting = self._setting(X, y, groups)
        width, is_forward = self.n_features_in_, self.direction == "forward"
        size = self._size(width)
        count = size if is_forward else width - (1 if self.at_most else size)
        record = Checkpoint(self.checkpoint, self._fingerprint(setting) if self.checkpoint else "")
        with progress.bars() if self.verbose else nullcontext(), parallel.workers(self.n_jobs):
            self._walk(setting, record, count)

        steps = record.steps[:count]
        columns = np.array([step.column for step in steps], dtype=np.int64)
        taken = np.arange(1, count + 1)
        self._steps = {
            "size": taken if is_forward else width - taken,
            "column": columns,
            "generalisation": np.array([step.generalisation for step in steps]),
            "security": np.array([step.security for step in steps]),
        }
        self._was_forward = is_forward
        self.n_features_to_select_ = self._best_size(size) if self.at_most and count else size
        self.support_ = self.support_at(self.n_features_to_select_)
        return self

    @property
    def path_(self) -> pd.DataFrame:
        check_is_fitted(self)
        path = pd.DataFrame(self._steps)
        names = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        path.insert(2, "feature", names[self._steps["column"]])
        return path

    def support_at(self, size: int) -> Bools:
        """The mask of the columns that were selected when there were this many."""
        check_is_fitted(self)
        taken = size if self._was_forward else self.n_features_in_ - size
        if not 0 <= taken <= len(self._steps["column"]):
            raise InputError(f"the selection never had {size} features")
        moved = np.isin(np.arange(self.n_features_in_), self._steps["column"][:taken])
        return moved if self._was_forward else ~moved

    def _walk(self, setting: Setting, record: Checkpoint, count: int) -> None:
        everything, is_forward = np.arange(self.n_features_in_), self.direction == "forward"
        jury, tuned = None, {}
        with progress.task("Selecting features", count) as advance, one_thread():
            advance(min(len(record.steps), count))
            while len(record.steps) < count:
                taken = np.array([step.column for step in record.steps], dtype=np.int64)
                left = np.setdiff1d(everything, taken)
                step = Step(taken if is_forward else left, left, is_forward)
                parameters = self._tuned(setting, step.selected if len(step.selected) else left)
                if jury is None or parameters != tuned:
                    estimator, tuned = clone(self._template()).set_params(**parameters), parameters
                    may_screen = self.method == "auto"
                    jury = jury_for(estimator, setting, may_screen, self.shortlist)
                column, measures = jury.pick(step, self.security_weight)
                record.add(Taken(column, *measures.tolist()))
                advance(1)

    def _tuned(self, setting: Setting, columns: Any) -> dict[str, Any]:
        if not self.param_grid:
            return {}
        search = GridSearchCV(
            self._template(), self.param_grid, scoring=self.scoring, cv=setting.folds, refit=False
        )
        return dict(search.fit(take_columns(setting.X, np.sort(columns)), setting.y).best_params_)

    def _best_size(self, most: int) -> int:
        allowed = self._steps["size"] <= most
        measures = np.array([self._steps[name][allowed] for name in ("generalisation", "security")])
        values = merits(measures, self.security_weight)
        return int(self._steps["size"][allowed][values == np.nanmax(values)].min())

    def _setting(self, X: Any, y: Any, groups: Any) -> Setting:
        raw = X
        if isinstance(X, pd.DataFrame) and (self._needs_frames() or not is_numeric(X)):
            validate_data(self, X, skip_check_array=True)
            y = column_or_1d(y)
        else:
            X, y = validate_data(
                self,
                X,
                y,
                accept_sparse="csr",
                ensure_min_features=2,
                ensure_all_finite=not get_tags(self).input_tags.allow_nan,
            )
        _, malicious = two_classes(y, self.malicious)
        threat = on_columns(self.threat)
        if threat.columns:
            table = container_of(raw[:1] if isinstance(raw, pd.DataFrame) else X[:1])
            threat = replace(
                threat, columns={table.position(k): v for k, v in threat.columns.items()}
            )
        seed = int(check_random_state(self.random_state).randint(2**31))
        folds = folds_for(self.cv, X, y, y == malicious, groups, seed)
        is_accuracy = self.scoring in (None, "accuracy")
        scorer = None if is_accuracy else check_scoring(self._template(), self.scoring)
        return Setting(X, y, malicious, folds, threat, self.budget, scorer, self.fpr, seed)

    def _needs_frames(self) -> bool:
        """A pipeline may pick its columns by name or type."""
        return hasattr(self._template(), "steps")

    def _size(self, width: int) -> int:
        wanted = self.n_features_to_select
        if wanted is None or wanted == "auto":  # type: ignore[comparison-overlap]
            return width // 2
        if isinstance(wanted, Integral) and wanted > width and not self.at_most:
            raise InputError(f"cannot select {wanted} features from {width} columns")
        if isinstance(wanted, Integral) and wanted >= 1:
            return min(int(wanted), width)
        if isinstance(wanted, Real) and 0 < wanted <= 1:
            return max(int(wanted * width), 1)
        raise InputError(f"n_features_to_select must be 1 or more, or a share, not {wanted!r}")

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

    def _fingerprint(self, setting: Setting) -> str:
        """All that decides the path. The size does not, so a run can also be extended."""
        X = setting.X
        cells = (X.shape, *sparse.find(X)) if sparse.issparse(X) else X
        estimator = sorted((k, repr(v)) for k, v in self._template().get_params().items())
        code = getattr(self.scoring, "__code__", None)
        scorer = (code.co_code, code.co_names, _plain(code.co_consts)) if code else self.scoring
        names = "direction security_weight budget fpr param_grid method shortlist".split()
        words = [type(self._template()), estimator, scorer, setting.threat, setting.malicious]
        words += [getattr(self, name) for name in names]
        return str(joblib.hash((cells, setting.is_malicious, setting.folds, repr(words))))

    def _template(self) -> Any:
        return LinearSVC(random_state=0) if self.estimator is None else self.estimator

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_was_forward")

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._template()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _plain(constants: Sequence[Any]) -> list[Any]:
    """The others may print with their address, which differs from run to run."""
    return [it for it in constants if isinstance(it, Real | str)]
