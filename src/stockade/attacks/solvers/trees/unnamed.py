"""Finds categories that a model knows only by their hash, and that nothing else names."""

import numpy as np

from stockade.attacks.problem import Problem
from stockade.detectors.pipeline.feature_prober import FeatureProber


def column_with_unnamed_categories(problem: Problem) -> int | None:
    """A column that may take any category, where ours are not all that the trees tell apart.

    An attacker may know the others, so no proof can leave them out.
    """
    forest, feature_map, space = problem.detector.forest, problem.feature_map, problem.space
    if forest is None or feature_map is None:
        return None
    limits, probe = space.limits, FeatureProber(problem.detector.parts.steps, space)
    is_open = limits.undeclared.values | limits.undeclared.low | limits.undeclared.high
    for feature, known in forest.conversion.hashed.items():
        if not len(known) or (column := int(feature_map.source[feature])) >= len(is_open):
            continue
        if not is_open[column]:
            continue
        if column not in limits.choices:
            return column
        choices = limits.choices[column]
        places = [
            forest.conversion.numbers(output)[rows, feature]
            for _, rows, output in probe(np.full(len(choices), column), choices)
        ]
        # An unseen category has no place, and is one more. A flag can hold none.
        is_flag = space.table.dtypes[column % len(space.table.dtypes)].kind == "b"
        if len(np.unique(np.concatenate(places))) < len(known) + (not is_flag):
            return column
    return None
