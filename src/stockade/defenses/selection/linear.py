"""Measures candidates for a linear model, from one Newton system for each fold and step.

Adding columns borders that system, and removing some constrains it. Either way a few matrix
products estimate every candidate's weights at once. Those also start an exact fit.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.utils import gen_batches

from stockade._util.arrays import Floats, Ints
from stockade.defenses.selection.greedy_attacks import linear_costs, move_limits
from stockade.defenses.selection.newton import LinearLoss, NewtonFit, minimise
from stockade.defenses.selection.task import SelectionStep, SelectionTask, dense

_CELLS_AT_ONCE = 2_000_000
# An estimate only has to rank, so it attacks no more than this many samples of a fold.
_ATTACKED = 100


class LinearEvaluator:
    """Gives G and S as `estimated` by one Newton step, or exactly once `refitted`."""

    def __init__(self, estimator: Any, task: SelectionTask) -> None:
        self._folds = [_LinearFold(estimator, task, *rows) for rows in task.folds]

    def estimated(self, step: SelectionStep, with_security: bool) -> Floats:
        return np.asarray(np.mean([fold.estimated(step, with_security) for fold in self._folds], 0))

    def refitted(self, step: SelectionStep, with_security: bool) -> Floats:
        return np.asarray(np.mean([fold.refitted(step, with_security) for fold in self._folds], 0))


@dataclass(frozen=True)
class _CurrentModel:
    """The model on the selected columns. Its features lead with a column of ones."""

    selected: Ints
    seen: Floats
    held: Floats
    fit: NewtonFit
    inverse: Floats
    slopes: Floats


class _LinearFold:
    """One fold's data, and its model on the columns that are selected so far."""

    def __init__(self, estimator: Any, task: SelectionTask, seen: Ints, held: Ints) -> None:
        self._task, self._y = task, task.y[held]
        self._is_malicious = task.is_malicious[held]
        self._loss = LinearLoss.of(estimator, task.y[seen], task.is_malicious[seen])
        X = task.X.astype(float)
        X = sparse.csr_array(X) if sparse.issparse(X) else X
        self._rows, self._seen, self._held = X[seen], _DenseColumns(X[seen]), _DenseColumns(X[held])
        self._rules = move_limits(task.limits)
        bad = np.flatnonzero(self._is_malicious)
        self._attacked = np.random.default_rng(task.seed).permutation(bad)
        self._current: _CurrentModel | None = None
        self._refits: dict[bytes, NewtonFit] = {}

    def estimated(self, step: SelectionStep, with_security: bool) -> Floats:
        now, measures = self._settled(step.selected), np.empty((2, len(step.candidates)))
        attacked = self._attacked[: _ATTACKED * with_security]
        for at, members in step.by_size():
            weights = (self._bordered if step.is_forward else self._constrained)(now, members)
            size = max(_CELLS_AT_ONCE // (max(now.held.shape) * members.shape[1]), 1)
            for it in gen_batches(len(at), size):
                measures[:, at[it]] = self._measured(now, members[it], weights[it], attacked)
        return measures

    def refitted(self, step: SelectionStep, with_security: bool) -> Floats:
        now, measures = self._settled(step.selected), np.empty((2, len(step.candidates)))
        attacked, self._refits = self._attacked[: None if with_security else 0], {}
        for at, members in step.by_size():
            weights = (self._with_each if step.is_forward else self._without_each)(now, members)
            measures[:, at] = self._measured(now, members, weights, attacked)
        return measures

    def _settled(self, selected: Ints) -> _CurrentModel:
        if self._current is None or not np.array_equal(self._current.selected, selected):
            seen, held = self._seen.after_ones(selected), self._held.after_ones(selected)
            fit = minimise(self._loss, seen, self._refits.get(selected.tobytes()))
            slopes, _ = self._loss.derivatives(seen @ fit.weights)
            inverse = np.asarray(np.linalg.inv(fit.hessian), dtype=float)
            self._current = _CurrentModel(selected, seen, held, fit, inverse, slopes)
        return self._current

    def _bordered(self, now: _CurrentModel, members: Ints) -> Floats:
        """For each row of new columns, the weights after one Newton step, its own last."""
        active = np.flatnonzero(now.fit.curvatures)
        rows, curvatures = self._rows[active], now.fit.curvatures[active]
        borders = (rows.T @ (now.seen[active] * curvatures[:, None]))[members]
        pulls = (now.slopes @ self._rows)[members]
        offsets = (borders.reshape(members.size, -1) @ now.inverse).reshape(borders.shape)
        explained = np.einsum("cij,ckj->cik", borders, offsets)
        if members.shape[1] == 1:
            own = -pulls / np.maximum(1 + (curvatures @ rows**2)[members] - explained[:, 0], 1)
        else:
            blocks = (self._seen[columns][active] for columns in members)
            corners = np.eye(members.shape[1]) + [(it.T * curvatures) @ it for it in blocks]
            own = -np.linalg.solve(corners - explained, pulls[..., None])[..., 0]
        return np.hstack([now.fit.weights - np.einsum("ci,cij->cj", own, offsets), own])

    def _constrained(self, now: _CurrentModel, members: Ints) -> Floats:
        """For each row of columns, the weights after one Newton step that holds its own at 0."""
        at = 1 + np.searchsorted(now.selected, members)
        blocks = now.inverse[at[:, :, None], at[:, None, :]]
        sizes = np.linalg.solve(blocks, now.fit.weights[at][..., None])[..., 0]
        weights = now.fit.weights - np.einsum("ci,cij->cj", sizes, now.inverse[at])
        np.put_along_axis(weights, at, 0, axis=1)
        return np.asarray(weights)

    def _with_each(self, now: _CurrentModel, members: Ints) -> Floats:
        """For each row of new columns, the exact weights, its own last."""
        size, weights = members.shape[1], []
        features = np.empty((len(now.seen), now.seen.shape[1] + size), order="F")
        features[:, :-size], hessian = now.seen, np.pad(now.fit.hessian, (0, size))
        start = NewtonFit(np.append(now.fit.weights, np.zeros(size)), hessian, now.fit.curvatures)
        added, ridge = self._seen[members.ravel()].T.reshape(*members.shape, -1), np.eye(size)
        for columns, values in zip(members, added, strict=True):
            features[:, -size:] = values.T
            border = (values * now.fit.curvatures) @ features
            border[:, -size:] += ridge
            hessian[-size:], hessian[:, -size:] = border, border.T
            fit = minimise(self._loss, features, start)
            self._refits[np.append(now.selected, columns).tobytes()] = fit
            weights.append(fit.weights)
        return np.array(weights)

    def _without_each(self, now: _CurrentModel, members: Ints) -> Floats:
        """For each row of columns, the exact weights with its own at 0."""
        weights = self._constrained(now, members)
        for row, at in zip(weights, 1 + np.searchsorted(now.selected, members), strict=True):
            kept = np.ones(len(row), bool)
            kept[at] = False
            start = NewtonFit(row[kept], now.fit.hessian[np.ix_(kept, kept)], now.fit.curvatures)
            fit = minimise(self._loss, now.seen[:, kept], start)
            self._refits[now.selected[kept[1:]].tobytes()], row[kept] = fit, fit.weights
        return weights

    def _measured(
        self, now: _CurrentModel, members: Ints, weights: Floats, attacked: Ints
    ) -> Floats:
        """G and S for each row of weights. Those of added columns follow the current ones."""
        count, shared = len(weights), now.held.shape[1]
        margins, values = weights[:, :shared] @ now.held.T, now.held[attacked, 1:]
        columns, at = now.selected, np.tile(np.arange(shared - 1), (count, 1))
        if weights.shape[1] > shared:
            added = self._held[members.ravel()]
            margins += np.einsum(
                "ci,cij->cj", weights[:, shared:], added.T.reshape(*members.shape, -1)
            )
            values, columns = np.hstack([values, added[attacked]]), np.append(columns, members)
            at = np.hstack([at, shared - 1 + np.arange(members.size).reshape(members.shape)])
        generalisation = self._generalisation(now, members, weights, margins)
        if not len(attacked):
            return np.array([generalisation, np.zeros(count)])
        thresholds = self._task.thresholds(margins[:, ~self._is_malicious])
        needs = margins[:, attacked] - thresholds[:, None]
        rules, budget = self._rules.take(columns), self._task.budget
        security = linear_costs(values, at, weights[:, 1:], needs, rules, budget).mean(axis=1)
        return np.array([generalisation, security * (margins.min(axis=1) <= thresholds)])

    def _generalisation(
        self, now: _CurrentModel, members: Ints, weights: Floats, margins: Floats
    ) -> Floats:
        scorer, classes = self._task.scorer, np.unique(self._task.y)
        sign = 1 if classes[1] == self._task.malicious else -1
        if scorer is None:
            flagged = margins > 0 if sign > 0 else margins >= 0
            return np.asarray((flagged == self._is_malicious).mean(axis=1))
        model, scores = LogisticRegression() if self._loss.is_logistic else LinearSVC(), []
        for moved, row in zip(members, sign * weights, strict=True):
            # Columns that leave are listed twice, and those that join once.
            columns, order, times = np.unique(
                np.append(now.selected, moved), return_index=True, return_counts=True
            )
            columns, order = columns[times == 1], order[times == 1]
            model.classes_, model.n_features_in_ = classes, len(order)
            model.coef_, model.intercept_ = row[None, 1 + order], row[:1]
            scores.append(scorer(model, self._held[columns], self._y))
        return np.array(scores)


class _DenseColumns:
    """Hands out a few columns at a time, dense."""

    def __init__(self, X: Any) -> None:
        is_small = not sparse.issparse(X) or X.shape[0] * X.shape[1] <= _CELLS_AT_ONCE
        self._X = np.asfortranarray(dense(X)) if is_small else X.tocsc()

    def __getitem__(self, columns: Ints) -> Floats:
        return dense(self._X[:, columns])

    def after_ones(self, columns: Ints) -> Floats:
        features = np.ones((self._X.shape[0], 1 + len(columns)), order="F")
        features[:, 1:] = self[columns]
        return features
