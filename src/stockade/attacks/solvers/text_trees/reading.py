"""Reads a forest on weighted words from a pipeline, and holds it against the real features."""

from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solvers.text_trees.editor import Choices, Editor, WordForest
from stockade.attacks.solvers.text_trees.layout import Weighting, WordCounts, WordTrees, margins_of
from stockade.attacks.solvers.trees.layout import lowest_leaves
from stockade.detectors.forest import Forest
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.pipeline.parts import transformed
from stockade.detectors.views.terms import TermView, plain_branch, term_features
from stockade.threat.edits import Change, Edits
from stockade.threat.space import EditedSamples
from stockade.threat.text.kinds import ADD, DISGUISE

# How far a pipeline's features may be from ours, in double and in single precision.
_ROUNDING, _SINGLE_ROUNDING = 1e-11, 2e-6
_MOST_ADDED = 10_000
_ORDERS = {None: 0, "l1": 1, "l2": 2}


class TextForest:
    """A forest whose feature i is the weight of `terms[i]` over the norm, times `scales[i]`."""

    def __init__(
        self, problem: Problem, forest: Forest, view: TermView, terms: Ints, scales: Floats
    ) -> None:
        space, self._problem = problem.space, problem
        self.forest, self.column, self._view = forest, view.column, view
        self._lexicon, self._first = space.lexicons[view.column], space.first_word[view.column]
        spellings = view.vectorizer.get_feature_names_out()
        word_of_term = np.array([self._lexicon.index[it] for it in spellings])
        self._word_of, self._scales = word_of_term[terms], scales
        idf = np.zeros(len(self._lexicon))
        idf[word_of_term] = view.idf * [it not in view.stop_words for it in spellings]

        prices = space.word_prices[[ADD, DISGUISE], self._first : self._first + len(idf)]
        may_add, self._may_hide = np.isfinite(prices) & (idf > 0)
        add, hide = prices.min(axis=1).tolist()
        self._most_added = int(min(problem.budget / add, _MOST_ADDED)) + 1 if add < np.inf else 0
        # Edits that cost less than this keep to the limit on each word's additions.
        self.reach = (self._most_added + 1) * add
        self._spare, addable = may_add * self._most_added, np.flatnonzero(may_add)
        rarest_first = addable[np.argsort(-idf[addable], kind="stable")]

        features = _features(problem, space.samples(Edits.none(np.zeros(1, np.int64))))
        is_single = np.float32 in (view.vectorizer.dtype, features.dtype)
        rounding = _SINGLE_ROUNDING if is_single else _ROUNDING
        weighting = Weighting(idf, np.empty(0), _ORDERS[view.norm], rounding)
        self._trees = _feature_trees(forest, features)
        threshold = np.clip(self._trees.threshold / scales[self._trees.word], 0, 1e100)
        trees = self._trees._replace(word=self._word_of[self._trees.word], threshold=threshold)
        self.words = WordForest(trees, weighting, rarest_first, add, hide)

    def margins(self, samples: EditedSamples) -> Floats:
        """The margins at the pipeline's own features; NaN where those are not what we expect."""
        view, weighting, texts = self._view, self.words.weighting, samples.texts
        ours = self._lexicon.counts(texts[self.column])
        ours.data = weighting.idf[ours.indices] * view.frequency(ours.data)
        lengths = view.length(view.mass(ours).sum(axis=1))
        ours = ours[:, self._word_of] * self._scales / np.where(lengths > 0, lengths, 1)[:, None]
        raw = self._problem.space.table.rebuild(Edits.none(samples.rows), texts)
        theirs = sparse.csr_array(_features(self._problem, raw), dtype=float)
        is_off = (abs(theirs - ours) > ours * weighting.rounding / 2).sum(axis=1) > 0

        theirs.eliminate_zeros()
        cells = theirs.indptr.astype(np.int64), theirs.indices.astype(np.int64), theirs.data
        leaves = margins_of(self._trees, *cells, len(self._scales))
        return np.where(is_off, np.nan, self.forest.bias + leaves)

    def editor(self, text: str) -> Editor:
        places = self._lexicon.positions(text)
        counts = np.bincount(places[places >= 0], minlength=len(self._lexicon))
        draft = WordCounts(
            np.flatnonzero(counts), counts, self._spare, self._may_hide & (counts > 0)
        )
        frequency = self._view.frequency(np.arange(counts.max() + self._most_added + 2.0))
        forest = self.words._replace(weighting=self.words.weighting._replace(frequency=frequency))
        return Editor(forest, draft)

    def changes(self, choices: Choices) -> list[Change]:
        made = [(self._first + word, it) for word, it in choices.items()]
        disguises = [Change(column, 1, DISGUISE) for column, it in made if it.is_hidden]
        return disguises + [Change(column, it.added, ADD) for column, it in made if it.added]


def text_forest(problem: Problem, forest: Forest) -> TextForest | None:
    """The forest over words, if each of its features is one word's weight and nothing else."""
    conversion, steps = forest.conversion, problem.detector.parts.steps
    if not steps or conversion.has_codes or conversion.blank or forest.nodes[0].categories:
        return None
    branch = plain_branch(steps, problem.pipeline)
    if not (found := branch and term_features(*branch)):
        return None
    view, features = found
    is_scaled = (features.dependence <= Dependence.AFFINE) & (features.scale > 0)
    if (
        view.is_hashed
        or view.lengths != range(1, 2)
        or not is_scaled.all()
        or features.offset.any()
    ):
        return None
    return TextForest(problem, forest, view, features.source, features.scale)


def _feature_trees(forest: Forest, features: Any) -> WordTrees:
    """The trees with each feature as its own word, for the library's reading of such features."""
    (nodes, roots), conversion = forest.nodes, forest.conversion.suited_to(features)
    threshold = nodes.threshold.astype(float)
    drops_zeros = conversion.absent_is_missing and sparse.issparse(features)
    absent_left = nodes.missing_left if drops_zeros or conversion.blank == 0 else threshold >= 0
    if conversion.single:
        # What goes left is all that rounds to the last single-precision number under the threshold.
        last = np.clip(threshold, -1e30, 1e30).astype(np.float32)
        last = np.where(last > threshold, np.nextafter(last, np.float32(-np.inf)), last)
        threshold = (last.astype(float) + np.nextafter(last, np.float32(np.inf))) / 2
    splits = np.where(nodes.left >= 0, nodes.feature, 0), threshold, absent_left
    return WordTrees(roots, nodes.left, nodes.right, *splits, lowest_leaves(nodes, roots))


def _features(problem: Problem, samples: Any) -> Any:
    features = transformed(problem.detector.parts.steps, samples)
    return features if sparse.issparse(features) else np.asarray(features)
