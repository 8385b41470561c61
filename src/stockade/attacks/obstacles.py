"""Says what stands between a model and a proof, and what would cure it."""

from contextlib import suppress
from typing import Any

import numpy as np

from stockade._util.formatting import counted
from stockade.attacks.problem import Problem
from stockade.attacks.solvers.additive.moves import has_small_grid
from stockade.attacks.solvers.trees.unnamed import column_with_unnamed_categories
from stockade.attacks.verifier import Verifier
from stockade.detectors.libraries import library_of
from stockade.detectors.pipeline.feature_prober import ProbeRefusedError
from stockade.detectors.pipeline.projections import is_projection
from stockade.detectors.views.committees import committee_of
from stockade.detectors.views.linear import class_heads, linear_head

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
        or _step_to_blame(problem)
    ):
        return blamed
    name = library_of(detector.parts.head).name_of(detector.parts.head)
    if verifier.saw_inside:
        return f"the bounds for {name} are loose, but {_EXACT} where each feature reads one column"
    if _is_exact_family(problem):
        return f"there is no proof for {name} with these columns under this threat model"
    committee = committee_of(detector)
    for member in committee.members if committee else ():
        if blamed := _step_to_blame(problem.against(member)):
            return f"in a member of {name}, {blamed}"
    return f"there is no proof for {name} as it is set up, but {_EXACT}"


def _is_exact_family(problem: Problem) -> bool:
    detector = problem.detector
    return bool(linear_head(detector) or class_heads(detector) or detector.forest)


def _step_to_blame(problem: Problem) -> str | None:
    pipeline = problem.pipeline
    if (step := pipeline.obstacle) is None:
        return None
    blamed = f"no exact proof sees through the step {_name_of(step)}"
    if is_projection(step):
        return f"{blamed}, but one does where a linear classifier comes next, or under l0 trees"
    if pipeline.vectorizers:
        return f"{blamed}, but plain counts of single words, as from CountVectorizer(), allow one"
    return (
        f"{blamed}, so give it one column at a time, or declare each column that it computes from "
        "others under derived"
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
    if not (feature_map and _is_exact_family(problem)):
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


def _name_of(step: Any) -> str:
    function = getattr(getattr(step, "func", None), "__name__", None)
    return type(step).__name__ + (f"({function})" if function else "")
