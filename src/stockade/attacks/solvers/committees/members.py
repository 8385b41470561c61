"""The members of a committee, each read as an additive model, normalised word counts or trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import Margins
from stockade.attacks.solvers.additive.solver import view_of
from stockade.attacks.solvers.trees.layout import ForestLayout
from stockade.attacks.solvers.trees.solver import TreeSolver
from stockade.detectors.forest import Forest
from stockade.detectors.views.additive import AdditiveView
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.terms import TermView, term_view
from stockade.threat.space import Space

# What single precision may lose, relative to the terms of a margin.
ROUNDING = 1e-6


@dataclass(frozen=True)
class WeightedWords:
    """A linear model on TF-IDF of single words, with `weights` and `idf` by column of the space."""

    view: TermView
    weights: Floats
    idf: Floats

    @classmethod
    def of(cls, view: TermView, space: Space) -> "WeightedWords | None":
        if tuple(view.vectorizer.ngram_range) != (1, 1):
            return None
        first, index = space.first_word[view.column], space.lexicons[view.column].index
        known = [
            (first + index[word], term)
            for word, term in view.vectorizer.vocabulary_.items()
            if word in index and word not in view.stop_words
        ]
        columns, terms = np.array(known, np.int64).reshape(-1, 2).T
        weights, idf = np.zeros((2, space.width))
        weights[columns], idf[columns] = view.weights[terms], view.idf[terms]
        return cls(view, weights, idf)

    def effect(self, columns: Ints, counts: Floats) -> Floats:
        """What each word adds to the margin, before that is divided by the norm."""
        return self.weights[columns] * self._features(columns, counts)

    def mass(self, columns: Ints, counts: Floats) -> Floats:
        return np.asarray(self.view.mass(self._features(columns, counts)))

    def has_norm_of(self, other: "WeightedWords") -> bool:
        mine, its = ((it.view.norm, it.view.binary, it.view.sublinear) for it in (self, other))
        return mine == its and np.array_equal(self.idf, other.idf)

    def margins(self, values: Any) -> Margins:
        cells, count = values.tocoo(), values.shape[0]
        effects = self.effect(cells.col, cells.data)
        sums, sizes = (np.bincount(cells.row, it, count) for it in (effects, np.abs(effects)))
        if self.view.norm:
            masses = np.bincount(cells.row, self.mass(cells.col, cells.data), count)
            sums = sums / self.view.length(np.where(masses > 0, masses, 1))
            # No edit of a normalised text has larger terms.
            sizes = np.full(count, np.linalg.norm(self.weights))
        return self.view.bias + sums.astype(float), abs(self.view.bias) + sizes.astype(float)

    def _features(self, columns: Ints, counts: Floats) -> Floats:
        return np.where(self.idf[columns] > 0, self.idf[columns] * self.view.frequency(counts), 0)


@dataclass(frozen=True)
class ForestMember:
    solver: TreeSolver

    @property
    def layout(self) -> ForestLayout:
        return self.solver.layout

    def margins(self, values: Any) -> Margins:
        leaves = self.solver.search.margins(values[:, self.layout.columns].toarray())
        return self.layout.bias + leaves, np.full(len(leaves), self.layout.size)


Member = AdditiveView | WeightedWords | ForestMember


def member_of(problem: Problem, rows: Ints) -> Member | None:
    """The view of the member that `problem` is posed against; None if it has none of these."""
    if (forest := problem.detector.forest) is not None:
        is_read = not forest.link and (forest.is_log_odds or _is_share(forest))
        solver = TreeSolver.of(problem, rows) if is_read else None
        return ForestMember(solver) if solver else None
    if (head := linear_head(problem.detector)) is None:
        return None
    if view := term_view(head, feature_steps(problem.detector), problem.pipeline):
        return WeightedWords.of(view, problem.space)
    return view_of(problem)


def _is_share(forest: Forest) -> bool:
    """Whether its margin stays between 0 and 1. XGBoost can pass off a raw one as a probability."""
    leaves = [tree.value[tree.left < 0] for tree in forest.trees]
    least, most = (forest.bias + sum(map(end, leaves)) for end in (np.min, np.max))
    return bool(least > -ROUNDING and most < 1 + ROUNDING)
