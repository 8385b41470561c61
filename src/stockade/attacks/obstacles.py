"""Says what stands between a model and a proof."""

from stockade.attacks.evasions import Evasions
from stockade.attacks.problem import Problem
from stockade.detectors.libraries import library_of
from stockade.detectors.views.linear import linear_head

_EXACT = "linear models, naive Bayes and trees get exact proofs"


def way_to_a_proof(problem: Problem, evasions: Evasions) -> str:
    """Why the bounds fall short of the evasions found, and what would raise them."""
    detector, step = problem.detector, problem.pipeline.obstacle
    if evasions.doubt is not None:
        return f"every proof was dropped, because {evasions.doubt}"
    if not detector.can_be_sent:
        return f"nothing can be proven of a filter or a function, but {_EXACT}"
    is_exact_family = linear_head(detector) is not None or detector.forest is not None
    if evasions.lower_bound.any():
        if is_exact_family and step is None:
            return "a larger --effort may settle the rest"
        return f"this model's bounds are loose, but {_EXACT} where each feature reads one column"
    if step is not None:
        name = type(step).__name__
        return f"no proof sees through the step {name}, so replace it or apply it to the data first"
    if is_exact_family:
        return (
            "a column that the model bends is proven value by value, so give it a low, a high and "
            "a step that leave at most 1,000 values"
        )
    head = detector.parts.head
    name = library_of(head).name_of(head)
    return f"there is no proof for {name} as it is set up, but {_EXACT}"
