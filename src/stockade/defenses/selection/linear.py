"""Measures candidates for a linear model, from one Newton system for each fold and step.

Adding columns borders that system, and removing some constrains it. Either way a few matrix
products estimate every candidate's weights at once. Those also start an exact fit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from stockade._util.arrays import Floats, Ints
from stockade.defenses.selection.greedy_attacks import linear_costs, move_limits
from stockade.defenses.selection.newton import LinearLoss, NewtonFit, margins_of
from stockade.defenses.selection.task import SelectionStep, SelectionTask, dense

_MOST_DENSE_CELLS = 2_000_000
# Batches of this size stay in the processor's cache.
_CELLS_AT_ONCE, _FEWEST_AT_ONCE = 100_000, 8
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
    """The model on the selected columns of the training `rows`. Features lead with a constant."""

    selected: Ints
    rows: Any
    squares: Any
    held: Floats
    fit: NewtonFit

    @cached_property
    def inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self.fit.hessian), dtype=float)

    @cached_property
    def borders(self) -> tuple[Floats, Floats, Floats]:
        """For every column, were it added: its gradient, its row of the Hessian, and its corner."""
        active = np.flatnonzero(self.fit.curvatures)
        columns, curvatures = self.rows[active].T, self.fit.curvatures[active]
        rows = columns @ (self.fit.features[active] * curvatures[:, None])
        return columns @ self.fit.slopes[active], rows, 1 + self.squares @ self.fit.curvatures


class _LinearFold:
    """One fold's data, and its model on the columns that are selected so far."""

    def __init__(self, estimator: Any, task: SelectionTask, seen: Ints, held: Ints) -> None:
        self._task, self._y = task, task.y[held]
        self._is_malicious = task.is_malicious[held]
        self._loss = LinearLoss.of(estimator, task.y[seen], task.is_malicious[seen])
        X = task.X.astype(float)
        X = sparse.csr_array(X) if sparse.issparse(X) else X
        self._rows, self._seen, self._held = X[seen], _DenseColumns(X[seen]), _DenseColumns(X[held])
        self._squares = (self._rows**2).T
        self._rules = move_limits(task.limits)
        bad = np.flatnonzero(self._is_malicious)
        self._attacked = np.random.default_rng(task.seed).permutation(bad)
        self._current: _CurrentModel | None = None
        # The last step's exact weights, by the columns that they are for.
        self._refits: dict[bytes, Floats] = {}

    def estimated(self, step: SelectionStep, with_security: bool) -> Floats:
        return self._measures(step, False, self._attacked[: _ATTACKED * with_security])

    def refitted(self, step: SelectionStep, with_security: bool) -> Floats:
        return self._measures(step, True, self._attacked[: None if with_security else 0])

    def _measures(self, step: SelectionStep, is_exact: bool, attacked: Ints) -> Floats:
        now, measures = self._settled(step.selected), np.empty((2, len(step.candidates)))
        longest = max(*now.held.shape, len(now.fit.features) * is_exact)
        for at, members in step.by_size():
            weights = (self._bordered if step.is_forward else self._constrained)(now, members)
            size = max(_CELLS_AT_ONCE // (longest * members.shape[1]), _FEWEST_AT_ONCE)
            for it in (slice(start, start + size) for start in range(0, len(at), size)):
                if is_exact:
                    refit = self._with_each if step.is_forward else self._without_each
                    weights[it] = refit(now, members[it], weights[it])
                measures[:, at[it]] = self._measured(now, members[it], weights[it], attacked)
        return measures

    def _settled(self, selected: Ints) -> _CurrentModel:
        if self._current is None or not np.array_equal(self._current.selected, selected):
            start, self._refits = self._refits.get(selected.tobytes()), {}
            fit = NewtonFit.of(self._loss, self._seen.after(self._loss.constant, selected), start)
            self._current = _CurrentModel(
                selected,
                self._rows,
                self._squares,
                self._held.after(self._loss.constant, selected),
                fit,
            )
        return self._current

    def _bordered(self, now: _CurrentModel, members: Ints) -> Floats:
        """For each row of new columns, the weights after one Newton step, its own last."""
        pulls, borders, corners = (it[members] for it in now.borders)
        offsets = (borders.reshape(members.size, -1) @ now.inverse).reshape(borders.shape)
        explained = np.einsum("cij,ckj->cik", borders, offsets)
        if members.shape[1] == 1:
            own = -pulls / np.maximum(corners - explained[:, 0], 1)
        else:
            blocks = map(self._seen.__getitem__, members)
            corners = np.eye(members.shape[1]) + [(it * now.fit.curvatures) @ it.T for it in blocks]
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

    def _with_each(self, now: _CurrentModel, members: Ints, starts: Floats) -> Floats:
        """For each row of new columns, the exact weights, its own last."""
        weights = now.fit.variants(starts, added=self._seen[members])
        for columns, row in zip(members, weights, strict=True):
            self._refits[now.selected.tobytes() + columns.tobytes()] = row
        return weights

    def _without_each(self, now: _CurrentModel, members: Ints, starts: Floats) -> Floats:
        """For each row of columns, the exact weights with its own at 0."""
        places = np.searchsorted(now.selected, members)
        weights = now.fit.variants(starts, removed=1 + places)
        for at, row in zip(places, weights, strict=True):
            self._refits[np.delete(now.selected, at).tobytes()] = np.delete(row, 1 + at)
        return weights

    def _measured(
        self, now: _CurrentModel, members: Ints, weights: Floats, attacked: Ints
    ) -> Floats:
        """G and S for each row of weights. Those of added columns follow the current ones."""
        count, shared = len(weights), now.held.shape[1]
        joining = members[:, : weights.shape[1] - shared]
        added = self._held[joining]
        margins = margins_of(weights, now.held, added)
        generalisation = self._generalisation(now, members, weights, margins)
        if not len(attacked):
            return np.array([generalisation, np.zeros(count)])
        thresholds = self._task.thresholds(margins, ~self._is_malicious)
        needs = margins[:, attacked] - thresholds[:, None]
        values = np.vstack(
            [now.held[attacked, 1:].T, added.reshape(-1, len(now.held))[:, attacked]]
        )
        own = shared - 1 + np.arange(joining.size).reshape(joining.shape)
        at = np.hstack([np.tile(np.arange(shared - 1), (count, 1)), own])
        rules, budget = self._rules.take(np.append(now.selected, joining)), self._task.budget
        security = linear_costs(values, at, weights[:, 1:], needs, rules, budget).mean(axis=1)
        return np.array([generalisation, security * (margins.min(axis=1) <= thresholds)])

    def _generalisation(
        self, now: _CurrentModel, members: Ints, weights: Floats, margins: Floats
    ) -> Floats:
        scorer, classes, sign = self._task.scorer, self._task.classes, self._task.sign
        if scorer is None:
            flagged = margins > 0 if sign > 0 else margins >= 0
            return np.asarray(
                (flagged == self._is_malicious).sum(axis=1, dtype=np.int32) / len(self._y)
            )
        model, scores = LogisticRegression() if self._loss.is_logistic else LinearSVC(), []
        for moved, row in zip(members, sign * weights, strict=True):
            # Columns that leave are listed twice, and those that join once.
            columns, order, times = np.unique(
                np.append(now.selected, moved), return_index=True, return_counts=True
            )
            columns, order = columns[times == 1], order[times == 1]
            model.classes_, model.n_features_in_ = classes, len(order)
            model.coef_, model.intercept_ = row[None, 1 + order], row[:1]
            scores.append(scorer(model, self._held[columns].T, self._y))
        return np.array(scores)


class _DenseColumns:
    """Hands out a few columns at a time, each as a dense row."""

    def __init__(self, X: Any) -> None:
        is_small = not sparse.issparse(X) or X.shape[0] * X.shape[1] <= _MOST_DENSE_CELLS
        self._columns = np.ascontiguousarray(dense(X).T) if is_small else X.T.tocsr()

    def __getitem__(self, columns: Ints) -> Floats:
        return dense(self._columns[columns.ravel()]).reshape(*columns.shape, self._columns.shape[1])

    def after(self, constant: float, columns: Ints) -> Floats:
        """A matrix of samples, with a constant column and then these."""
        features = np.full((self._columns.shape[1], 1 + len(columns)), constant)
        features[:, 1:] = self[columns].T
        return features
