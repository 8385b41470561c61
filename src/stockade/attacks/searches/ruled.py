"""Lets searches that change one column at a time get along the rules between columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import ACT, SET, Edits
from stockade.threat.limits import TOLERANCE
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
        longer = scaled(space, edits, np.full(len(edits), stretch))
        passes = submit_repaired(space, verifier, longer, method).passes
        if not len(edits := edits.take(np.flatnonzero(~passes))):
            return


def scaled(space: Space, edits: Edits, factors: Floats) -> Edits:
    """With each candidate's actions and moves of numbers multiplied by its factor, rounded down."""
    limits, factors, is_act = space.limits, factors[edits.owners], edits.kinds == ACT
    moves = (edits.values - space.replaced_by(edits)) * factors
    new = replace(edits, values=np.where(is_act, np.floor(moves * (1 + TOLERANCE)), edits.values))
    at = np.flatnonzero((edits.kinds == SET) & np.isfinite(moves) & (factors != 1))
    at = at[~limits.is_category[edits.columns[at]]]
    columns, start = edits.columns[at], space.replaced_by(new)[at]
    inwards = np.sign(moves[at]) * limits.step[columns] * 0.499
    new.values[at] = limits.nearest(columns, start, start + moves[at] - inwards)
    return new.where(~is_act | (new.values > 0))
