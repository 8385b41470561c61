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
    limits, conversion = space.limits, forest.conversion
    is_open = limits.undeclared.values | limits.undeclared.low | limits.undeclared.high
    sources = {at: int(feature_map.source[at]) for at, it in conversion.hashed.items() if len(it)}
    sources = {at: it for at, it in sources.items() if it < len(is_open) and is_open[it]}
    if unlisted := [it for it in sources.values() if it not in limits.choices]:
        return unlisted[0]
    if not sources:
        return None

    choices = [limits.choices[it] for it in sources.values()]
    features = np.repeat(list(sources), [len(it) for it in choices])
    probe, places = FeatureProber(problem.detector.parts.steps, space), np.empty(len(features))
    for queries, rows, output in probe(feature_map.source[features], np.concatenate(choices)):
        places[queries] = conversion.numbers(output)[rows, features[queries]]
    for feature, column in sources.items():
        # An unseen category has no place, and is one more. A flag can hold none.
        is_flag = space.table.dtypes[column % len(space.table.dtypes)].kind == "b"
        needed = len(conversion.hashed[feature]) + (not is_flag)
        if len(np.unique(places[features == feature])) < needed:
            return column
    return None
