"""Lets searches that change one column at a time get along the rules between columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import SET, Edits
from stockade.threat.repair import repairs
from stockade.threat.space import Space

WAYS = 3
_STRETCHES = (1, 1.2, 1.5, 2, 3)


class Outcomes(NamedTuple):
    """For each candidate, how its best repair did, and the `queries` that all its repairs took."""

    scores: Floats
    passes: Bools
    costs: Floats
    queries: Ints


def submit_repaired(space: Space, verifier: Verifier, edits: Edits, method: str) -> Outcomes:
    """Submit each candidate's repairs. The best is the cheapest that passes, or else the lowest."""
    mended, sources = repairs(space, edits, WAYS)
    (scores, passes), costs = verifier.submit(mended, method), space.costs(mended)
    order = np.lexsort((np.where(passes, costs, scores), ~passes))
    served, first = np.unique(sources[order], return_index=True)
    found = Outcomes(
        np.full(len(edits), np.inf),
        np.zeros(len(edits), bool),
        np.full(len(edits), np.inf),
        np.bincount(sources, minlength=len(edits)),
    )
    for array, values in zip(found, (scores, passes, costs), strict=False):
        array[served] = values[order[first]]
    return found


def submit_as_starts(space: Space, verifier: Verifier, edits: Edits, method: str) -> None:
    """Repair evasions that were found without the rules, and lengthen those that then fail.

    The black-box search shortens whatever passes.
    """
    for stretch in _STRETCHES:
        cell, old, values = edits.kinds == SET, space.replaced_by(edits), edits.values.copy()
        cell &= np.isfinite(values - old) & ~np.isin(edits.columns, list(space.limits.choices))
        wanted = values + (stretch - 1) * (values - old)
        values[cell] = space.limits.nearest(edits.columns[cell], old[cell], wanted[cell])
        passes = submit_repaired(space, verifier, replace(edits, values=values), method).passes
        if not len(edits := edits.take(np.flatnonzero(~passes))):
            return
