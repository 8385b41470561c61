"""Says what stands between a model and a proof, and what would cure it."""

from contextlib import suppress
from typing import Any

import numpy as np

from stockade._util.formatting import counted, joined
from stockade.attacks.problem import Problem
from stockade.attacks.solvers.additive.moves import has_small_grid
from stockade.attacks.solvers.trees.unnamed import column_with_unnamed_categories
from stockade.attacks.verifier import Verifier
from stockade.detectors.detector import Detector
from stockade.detectors.libraries import library_of
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_prober import ProbeRefusedError
from stockade.detectors.pipeline.projections import is_projection
from stockade.detectors.views.committees import committee_of
from stockade.detectors.views.linear import class_heads, feature_steps, linear_head
from stockade.detectors.views.word_models import word_model

_EXACT = "linear models, naive Bayes and trees get exact proofs"
_COLUMNS_NAMED = 3


def way_to_a_proof(problem: Problem, verifier: Verifier) -> str:
    """Why the bounds fall short of the evasions found, and what would raise them."""
    problem = problem.opened
    detector, shortfall = problem.detector, verifier.shortfall if verifier.saw_inside else None
    if verifier.doubt is not None:
        return f"every proof was dropped, because {verifier.doubt}"
    if not detector.can_be_sent:
        return f"a filter or a function hides its inside, but {_EXACT}"
    if blamed := (
        _categories_to_blame(problem)
        or _columns_to_blame(problem)
        or shortfall
        or _classes_to_blame(problem, verifier.saw_inside)
        or _rules_to_blame(problem)
        or _step_to_blame(problem)
        or _member_to_blame(problem, verifier.saw_inside)
    ):
        return blamed
    name = _model_name(detector)
    if verifier.saw_inside:
        return f"the bounds for {name} are loose, but {_EXACT} where each feature reads one column"
    if _is_exact_family(detector):
        return f"there is no proof for {name} with these columns under this threat model"
    return f"there is no proof for {name} as it is set up, but {_EXACT}"


def _is_exact_family(detector: Detector) -> bool:
    return bool(linear_head(detector) or class_heads(detector) or detector.forest)


def _classes_to_blame(problem: Problem, saw_inside: bool) -> str | None:
    detector = problem.detector
    if detector.classes and detector.parts.calibrator is not None:
        return (
            "a calibration of many classes may change which one wins, so it gets no proof, but the "
            "model inside it can be audited alone"
        )
    if saw_inside and class_heads(detector):
        return (
            "here a linear model of many classes is bounded only by a few contests of two, but one "
            "of two classes, malicious and benign, gets tighter bounds"
        )
    return None


def _rules_to_blame(problem: Problem) -> str | None:
    """Actions and derived columns, unless a step that mixes columns stands in the way too."""
    rules, pipeline, detector = problem.space.rules, problem.pipeline, problem.detector
    if rules is None or not len(rules.driven) or (pipeline.obstacle and not pipeline.vectorizers):
        return None
    if problem.feature_map and _is_exact_family(detector) and not detector.classes:
        return None
    return (
        "under actions and derived columns, full proofs need a linear model or trees of two "
        "classes, on numbers, categories or plain counts of single words"
    )


def _member_to_blame(problem: Problem, saw_inside: bool) -> str | None:
    if saw_inside or (committee := committee_of(problem.detector)) is None:
        return None
    name = _model_name(problem.detector)
    for member in committee.members:
        its = problem.against(member)
        if (
            its.pipeline.obstacle is not None
            and PipelineAnalysis(feature_steps(member), problem.space.table.width).feature_map
        ):
            return (
                f"the members of {name} cut a text in different ways, so give them one vectoriser"
            )
        if blamed := _step_to_blame(its):
            return f"in a member of {name}, {blamed}"
        if not (_is_exact_family(member) or committee_of(member)):
            return (
                f"there is no proof for {name} with the member {_model_name(member)}, but {_EXACT}"
            )
    return None


def _step_to_blame(problem: Problem) -> str | None:
    pipeline, detector = problem.pipeline, problem.detector
    if (step := pipeline.obstacle) is None:
        return None
    if pipeline.vectorizers:
        return _text_steps_to_blame(problem)
    blamed = f"no exact proof sees through the step {_name_of(step)}"
    if not is_projection(step):
        return (
            f"{blamed}, so give it one column at a time, or declare each column that it computes "
            "from others under derived"
        )
    blamed += ", but one does where a linear classifier comes next"
    if detector.forest is None:
        return blamed
    return (
        f"{blamed}; trees behind it get a bound under l0, without actions or derived columns, if "
        "any column that is bent on the way has few values"
    )


def _text_steps_to_blame(problem: Problem) -> str:
    """Most vectorisers are fine in some company, so the steps are named together."""
    detector, steps = problem.detector, feature_steps(problem.detector)
    head = linear_head(detector)
    model = head and word_model(head, steps, problem.pipeline)
    if model and model.cleaner and model.cleaner.has_own_code and not model.beside:
        names = joined(map(_name_of, (*model.cleaner.steps, model.cleaner.vectorizer)))
        return (
            f"a proof needs your code in {names} to treat each word between spaces on its own, so "
            "it must not join words, cut the text short, or give empty tokens"
        )
    return (
        f"there is no proof for {_model_name(detector)} behind {joined(map(_name_of, steps))} as "
        "it is set up, but there is for a linear classifier right behind one TfidfVectorizer, "
        "and plain counts of single words get exact proofs"
    )


def _categories_to_blame(problem: Problem) -> str | None:
    with suppress(ProbeRefusedError):
        if (column := column_with_unnamed_categories(problem)) is not None:
            return (
                f"CatBoost knows categories of {problem.space.table.name(column)!r} that the data "
                "does not name, so give the training rows as the reference, list the column's "
                "values, or fix it"
            )
    return None


def _columns_to_blame(problem: Problem) -> str | None:
    """The columns that are proven value by value, and have too many values."""
    space, feature_map = problem.space, problem.feature_map
    if not (feature_map and _is_exact_family(problem.detector)):
        return None
    is_rough = ~feature_map.has_known_turns
    if problem.detector.forest is not None:
        is_rough |= [bool(it and not it.has_flat_ends) for it in feature_map.pieces]
    is_small, bent_by = has_small_grid(space, problem.budget), problem.pipeline.bent_by
    columns = [
        it
        for it in np.intersect1d(space.plain_columns, feature_map.source[is_rough]).tolist()
        if it in bent_by and not (is_small[it] or it in space.limits.choices)
    ]
    if not columns:
        return None
    names = ", ".join(repr(space.table.name(it)) for it in columns[:_COLUMNS_NAMED])
    if more := len(columns[_COLUMNS_NAMED:]):
        names += f" and {counted(more, 'more column')}"
    return (
        f"a column behind the step {_name_of(bent_by[columns[0]])} is proven value by value, so "
        f"give {names} a low, a high and a step that leave at most 1,000 values"
    )


def _model_name(detector: Detector) -> str:
    return library_of(detector.parts.head).name_of(detector.parts.head)


def _name_of(step: Any) -> str:
    function = getattr(getattr(step, "func", None), "__name__", None)
    return type(step).__name__ + (f"({function})" if function else "")
