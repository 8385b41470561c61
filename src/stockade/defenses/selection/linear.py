"""Judges candidates for a linear model, from one Newton system for each fold and step.

Adding a column borders that system, and removing one constrains it. Either way a few matrix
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
from stockade.defenses.selection.costs import linear_costs, rules_of
from stockade.defenses.selection.newton import Fit, LinearLoss, minimise
from stockade.defenses.selection.setting import Setting, Step, dense

_CELLS_AT_ONCE = 2_000_000
# An estimate only has to rank, so it attacks no more than this many samples of a fold.
_ATTACKED = 100


class Linear:
    """`estimated` and `refitted` are judges."""

    def __init__(self, estimator: Any, setting: Setting) -> None:
        self._folds = [_Fold(estimator, setting, *rows) for rows in setting.folds]

    def estimated(self, step: Step, with_security: bool) -> Floats:
        return np.asarray(np.mean([fold.estimated(step, with_security) for fold in self._folds], 0))

    def refitted(self, step: Step, with_security: bool) -> Floats:
        return np.asarray(np.mean([fold.refitted(step, with_security) for fold in self._folds], 0))


@dataclass(frozen=True)
class _Current:
    """The model on the selected columns. Its features lead with a column of ones."""

    selected: Ints
    seen: Floats
    held: Floats
    fit: Fit
    inverse: Floats
    slopes: Floats


class _Fold:
    def __init__(self, estimator: Any, setting: Setting, seen: Ints, held: Ints) -> None:
        self._setting, self._y = setting, setting.y[held]
        self._is_malicious = setting.is_malicious[held]
        self._loss = LinearLoss.of(estimator, setting.y[seen], setting.is_malicious[seen])
        X = setting.X.astype(float)
        X = sparse.csr_array(X) if sparse.issparse(X) else X
        self._rows, self._seen, self._held = X[seen], _Columns(X[seen]), _Columns(X[held])
        self._rules = rules_of(setting.limits)
        bad = np.flatnonzero(self._is_malicious)
        self._attacked = np.random.default_rng(setting.seed).permutation(bad)
        self._current: _Current | None = None
        self._refits: dict[bytes, Fit] = {}

    def estimated(self, step: Step, with_security: bool) -> Floats:
        now = self._settled(step.selected)
        size = max(_CELLS_AT_ONCE // max(now.held.shape), 1)
        everything = self._bordered(now, step) if step.is_forward else self._constrained(now, step)
        attacked = self._attacked[: _ATTACKED * with_security]
        return np.hstack([
            self._measured(now, step.among(batch), everything[batch], attacked)
            for batch in gen_batches(len(step.candidates), size)
        ])  # fmt: skip

    def refitted(self, step: Step, with_security: bool) -> Floats:
        now, self._refits = self._settled(step.selected), {}
        weights = np.array(
            self._with_each(now, step) if step.is_forward else self._without_each(now, step)
        )
        return self._measured(now, step, weights, self._attacked[: None if with_security else 0])

    def _settled(self, selected: Ints) -> _Current:
        if self._current is None or not np.array_equal(self._current.selected, selected):
            seen, held = self._seen.after_ones(selected), self._held.after_ones(selected)
            fit = minimise(self._loss, seen, self._refits.get(selected.tobytes()))
            slopes, _ = self._loss.derivatives(seen @ fit.weights)
            inverse = np.asarray(np.linalg.inv(fit.hessian), dtype=float)
            self._current = _Current(selected, seen, held, fit, inverse, slopes)
        return self._current

    def _bordered(self, now: _Current, step: Step) -> Floats:
        """For each candidate, the weights after one Newton step, its own last."""
        active = np.flatnonzero(now.fit.curvatures)
        rows, curvatures = self._rows[active], now.fit.curvatures[active]
        borders = (rows.T @ (now.seen[active] * curvatures[:, None]))[step.candidates]
        corners = 1 + (curvatures @ rows**2)[step.candidates]
        pulls = (now.slopes @ self._rows)[step.candidates]
        offsets = borders @ now.inverse
        own = -pulls / np.maximum(corners - np.einsum("ij,ij->i", borders, offsets), 1)
        return np.column_stack([now.fit.weights - own[:, None] * offsets, own])

    def _constrained(self, now: _Current, step: Step) -> Floats:
        """For each candidate, the weights after one Newton step that holds its own at 0."""
        at = 1 + np.searchsorted(step.selected, step.candidates)
        sizes = now.fit.weights[at] / now.inverse[at, at]
        weights = now.fit.weights - sizes[:, None] * now.inverse[at]
        weights[np.arange(len(at)), at] = 0
        return np.asarray(weights)

    def _with_each(self, now: _Current, step: Step) -> list[Floats]:
        features = np.asfortranarray(np.column_stack([now.seen, now.slopes]))
        hessian = np.pad(now.fit.hessian, (0, 1))
        for candidate, column in zip(step.candidates, self._seen[step.candidates].T, strict=True):
            features[:, -1] = column
            hessian[-1] = hessian[:, -1] = (column * now.fit.curvatures) @ features
            hessian[-1, -1] += 1
            start = Fit(np.append(now.fit.weights, 0), hessian, now.fit.curvatures)
            key = np.append(step.selected, candidate).tobytes()
            self._refits[key] = minimise(self._loss, features, start)
        return [fit.weights for fit in self._refits.values()]

    def _without_each(self, now: _Current, step: Step) -> list[Floats]:
        weights = self._constrained(now, step)
        for row, candidate in zip(weights, step.candidates, strict=True):
            kept = np.append(True, step.selected != candidate)
            start = Fit(row[kept], now.fit.hessian[np.ix_(kept, kept)], now.fit.curvatures)
            fit = minimise(self._loss, now.seen[:, kept], start)
            self._refits[step.subset(candidate).tobytes()], row[kept] = fit, fit.weights
        return list(weights)

    def _measured(self, now: _Current, step: Step, weights: Floats, attacked: Ints) -> Floats:
        """G and S for each row of weights."""
        count, shared = len(weights), now.held.shape[1]
        margins, values = weights[:, :shared] @ now.held.T, now.held[attacked, 1:]
        columns, at = step.selected, np.tile(np.arange(shared - 1), (count, 1))
        if step.is_forward:
            added = self._held[step.candidates]
            margins += weights[:, -1:] * added.T
            values, columns = (
                np.hstack([values, added[attacked]]),
                np.append(columns, step.candidates),
            )
            at = np.column_stack([at, shared - 1 + np.arange(count)])
        generalisation = self._generalisation(step, weights, margins)
        if not len(attacked):
            return np.array([generalisation, np.zeros(count)])
        thresholds = self._setting.thresholds(margins[:, ~self._is_malicious])
        needs = margins[:, attacked] - thresholds[:, None]
        rules, budget = self._rules.take(columns), self._setting.budget
        security = linear_costs(values, at, weights[:, 1:], needs, rules, budget).mean(axis=1)
        return np.array([generalisation, security * (margins.min(axis=1) <= thresholds)])

    def _generalisation(self, step: Step, weights: Floats, margins: Floats) -> Floats:
        scorer, classes = self._setting.scorer, np.unique(self._setting.y)
        sign = 1 if classes[1] == self._setting.malicious else -1
        if scorer is None:
            flagged = margins > 0 if sign > 0 else margins >= 0
            return np.asarray((flagged == self._is_malicious).mean(axis=1))
        model, scores = LogisticRegression() if self._loss.is_logistic else LinearSVC(), []
        for candidate, row in zip(step.candidates, sign * weights, strict=True):
            columns = np.append(step.selected, candidate) if step.is_forward else step.selected
            order = np.argsort(columns)
            order = order if step.is_forward else order[columns != candidate]
            model.classes_, model.n_features_in_ = classes, len(order)
            model.coef_, model.intercept_ = row[None, 1 + order], row[:1]
            scores.append(scorer(model, self._held[columns[order]], self._y))
        return np.array(scores)


class _Columns:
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
