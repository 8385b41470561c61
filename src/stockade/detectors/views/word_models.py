"""A linear classifier on the words of one text column, and perhaps on other columns beside it."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer

from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.pipeline.parts import behaves_as, flattened
from stockade.detectors.pipeline.steps.branches import selected_by
from stockade.detectors.views.cleaners import VECTORIZERS, Cleaner, cleaner_of
from stockade.detectors.views.committees import committee_of
from stockade.detectors.views.linear import LinearHead, feature_steps, linear_head
from stockade.detectors.views.terms import TermView, term_view, weighted_terms
from stockade.models.normalizer.estimator import TextNormalizer


@dataclass(frozen=True)
class WordModel:
    """The margin is that of the `view`, plus that of the other columns.

    Attributes
    ----------
    cleaner
        What finds the words, where the column's lexicon does not tell.
    beside
        The step that makes features of the other columns, and their weights.
    """

    view: TermView
    cleaner: Cleaner | None = None
    beside: tuple[Any, LinearHead] | None = None


def has_own_cleaner(detector: Detector, width: int) -> bool:
    """Whether it is a model of words, or has such a member, and the user's code finds those."""
    if committee := committee_of(detector):
        return any(has_own_cleaner(member, width) for member in committee.members)
    head, steps = linear_head(detector), feature_steps(detector)
    model = head and word_model(head, steps, PipelineAnalysis(steps, width))
    return bool(model and model.cleaner and model.cleaner.has_own_code)


def word_model(
    head: LinearHead, steps: tuple[Any, ...], analysis: PipelineAnalysis
) -> WordModel | None:
    if view := term_view(head, steps, analysis):
        return WordModel(view)
    if not (steps and behaves_as(columns := steps[0], ColumnTransformer)):
        return _of_chain(0, list(steps), head, analysis) if analysis.width == 1 else None

    spans = columns.output_indices_
    live = [it for it in columns.transformers_ if spans[it[0]].stop > spans[it[0]].start]
    of_text = [it for it in live if _vectorizer_at(flattened([it[:2]])) is not None]
    if len(of_text) != 1 or columns.transformer_weights:
        return None
    ((name, branch, selection),) = of_text
    selected = np.ravel(selected_by(columns, selection, analysis.width))
    if len(selected) != 1:
        return None
    column, chain = int(selected[0]), flattened([(name, branch)])
    if len(live) == 1:
        return _of_chain(column, [*chain, *steps[1:]], head, analysis)

    width = max(it.stop for it in spans.values())
    after = PipelineAnalysis(steps[1:], width).feature_map
    if not after or len(after) != len(head.weights) or after.dependence.max() > Dependence.AFFINE:
        return None
    weights = np.bincount(after.source, head.weights * after.scale, width).astype(float)
    bias = head.bias + float(head.weights @ after.offset)
    model = _of_chain(column, chain, LinearHead(weights[spans[name]], bias), analysis)
    beside = _without(columns, name), LinearHead(np.delete(weights, spans[name]), 0.0)
    return model and replace(model, beside=beside)


def _of_chain(
    column: int, steps: list[Any], head: LinearHead, analysis: PipelineAnalysis
) -> WordModel | None:
    """The model whose features these steps make of one column, one after the other."""
    if (at := _vectorizer_at(steps)) is None:
        return None
    is_plain = column in analysis.lexicons
    is_plain &= at == 0 or (at == 1 and behaves_as(steps[0], TextNormalizer))
    cleaner = None if is_plain else cleaner_of(steps[:at], steps[at])
    view = weighted_terms(column, steps[at:], head) if is_plain or cleaner else None
    return WordModel(view, cleaner) if view and np.isfinite(view.idf).all() else None


def _vectorizer_at(steps: list[Any]) -> int | None:
    return next((at for at, step in enumerate(steps) if isinstance(step, VECTORIZERS)), None)


def _without(columns: Any, name: str) -> Any:
    """A copy of a fitted `ColumnTransformer` that drops one branch."""
    columns = copy(columns)
    columns.transformers_ = [
        (it, "drop" if it == name else branch, selection)
        for it, branch, selection in columns.transformers_
    ]
    return columns
