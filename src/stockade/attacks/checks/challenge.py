"""Tries to refute the proofs, with edits that cost less than their bounds."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stockade._util.arrays import Floats, Ints
from stockade.attacks.checks import edges
from stockade.attacks.checks.witnesses import allowance
from stockade.attacks.problem import Problem
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import ACT, SET, Edits
from stockade.threat.limits import TOLERANCE
from stockade.threat.repair import repaired
from stockade.threat.space import Space

NAME = "challenge"
# Clear of the rounding that a bound is allowed.
_UNDER = 1 - 1e-4


def challenge(problem: Problem, verifier: Verifier) -> None:
    """Submit mixes of each sample's own evasion, another's and edges, cut to under its bound."""
    space, targets = problem.space, problem.targets
    limits = np.minimum(
        verifier.lower_bound(targets) * _UNDER, problem.budget * (1 + TOLERANCE / 2)
    )
    if not len(open_to_doubt := np.flatnonzero((limits >= space.cheapest) & (limits > 0))):
        return
    random = np.random.default_rng([problem.seed, 1])
    drawn = random.choice(open_to_doubt, allowance(problem))
    rows, evaded = targets[drawn], targets[verifier.method[targets] != ""]
    donors = random.choice(evaded, len(rows)) if len(evaded) else rows
    borrowed = replace(verifier.best(donors), rows=rows)
    mixed = _shuffled([verifier.best(rows), borrowed, edges.scattered(space, rows, random)], random)
    edits = _within(space, mixed, limits[drawn])
    verifier.submit(repaired(space, edits).changing(), NAME, is_check=True)


def _shuffled(parts: list[Edits], random: np.random.Generator) -> Edits:
    """Merge the parts, each candidate's in an order of its own, with one change for each column."""
    favour = random.random((len(parts), len(parts[0]))) * 2
    ranks = Edits.merged(
        [replace(part, values=it[part.owners]) for it, part in zip(favour, parts, strict=True)]
    ).values
    mixed = Edits.merged(parts)
    order = np.lexsort((ranks + random.random(len(ranks)), mixed.owners))
    slots = 2 * mixed.columns + (mixed.kinds == ACT)
    cells = (mixed.owners * (slots.max(initial=0) + 1) + slots)[order]
    return mixed.where(order[np.sort(np.unique(cells, return_index=True)[1])])


def _within(space: Space, edits: Edits, limits: Floats) -> Edits:
    """The first changes that fit each limit, and as much of the next as it leaves room for."""
    plain: Ints = np.flatnonzero(edits.kinds == SET)
    old, new = space.replaced_by(edits), edits.values.copy()
    new[plain] = space.limits.nearest(edits.columns[plain], old[plain], new[plain])

    room = limits[edits.owners] ** space.power
    with np.errstate(all="ignore"):
        prices = space.prices(edits.columns, old, new, edits.kinds) ** space.power
        is_change = (prices > 0) & np.isfinite(prices)
        spent = np.where(is_change, np.minimum(prices, 2 * room), 0)
        room -= pd.Series(spent).groupby(edits.owners).cumsum().to_numpy() - spent
        share = (np.maximum(room, 0) / prices) ** (1 / space.power)
    cut = plain[(is_change & (share < 1) & (room > 0) & np.isfinite(new - old))[plain]]
    cut = cut[~space.limits.is_category[edits.columns[cut]]]
    move = (new[cut] - old[cut]) * share[cut]
    move -= np.sign(move) * space.limits.step[edits.columns[cut]] * 0.499
    new[cut] = space.limits.nearest(edits.columns[cut], old[cut], old[cut] + move)
    fewer = (edits.kinds == ACT) & (share < 1)
    new[fewer] = np.floor(new[fewer] * share[fewer])

    with np.errstate(over="ignore"):
        prices = space.prices(edits.columns, old, new, edits.kinds) ** space.power
    is_kept = (prices > 0) & (prices <= room)
    kept = replace(edits, values=new).where(is_kept)
    # A move keeps its length where an action on its column was cut.
    at = np.flatnonzero(abs(shifts := space.replaced_by(kept) - old[is_kept]) > 0)
    kept.values[at] += shifts[at]
    return kept
