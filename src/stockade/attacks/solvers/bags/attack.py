"""An evasion and a lower bound for multiple-instance logistic regression."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.utils import gen_batches

from stockade._util.arrays import Floats, Ints
from stockade._util.progress import Advance
from stockade.attacks.checks.views import Margins, checked_boundary
from stockade.attacks.problem import Judge, Problem
from stockade.attacks.solvers.bags.menus import Menus
from stockade.attacks.solvers.bags.tangents import EVEN, BagChanges, Orders, Tangents
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.bags import BagView, bag_view
from stockade.models.multiple_instance.bags import halves
from stockade.models.multiple_instance.likelihood import log_odds
from stockade.threat.edits import Change, Edits
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import EditedSamples, Space

NAME = "bags"
_MESSAGES_AT_ONCE = 200
_ROUNDING = 1e-9
_GUESSES = 8


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    space = problem.space
    if (view := bag_view(problem.detector, problem.trace.feature_map, space)) is None:
        return rows
    margins_of = partial(_margins, view, space)
    odds, _ = known = margins_of(space.contents(Edits.none(rows)))
    boundary = checked_boundary(problem, verifier, rows, known, margins_of)
    if boundary is None:
        return rows

    lenient = Tangents.at(float((odds - boundary.least).max()))
    strict = Tangents.at(float((odds - boundary.enough).min()))
    menus, grain = Menus(view, space, lenient, problem.budget), space.grain
    for batch in gen_batches(len(rows), _MESSAGES_AT_ONCE):
        bounds, found = [], {}
        for row, menu in zip(rows[batch], _menus(view, menus, problem, rows[batch]), strict=True):
            if view.is_halved:
                relaxed = Orders(menus.of_any_halves(row), lenient, menus.most)
                bounds.append(relaxed.bound(EVEN, _ROUNDING))
                changes = _through_halves(menus, row, strict)
            else:
                bounds.append(Orders(menu, lenient, menus.most).bound(slack=_ROUNDING))
                changes = _changes(menu, Orders(menu, strict, menus.most).cheapest(_ROUNDING))
            if changes and problem.effort:
                found[row] = changes
        proven = np.maximum(bounds, menus.cheapest)
        proven = np.ceil(proven / grain * (1 - 1e-12)) * grain if grain else proven
        verifier.prove(rows[batch], np.minimum(proven, menus.ceiling) ** (1 / space.power))
        verifier.submit(Edits.of(list(found), list(found.values())), NAME)
        advance(
            int((np.isfinite(verifier.cost[rows[batch]]) | verifier.is_settled(rows[batch])).sum())
        )
    return rows[np.isinf(verifier.cost[rows]) & ~verifier.is_settled(rows)]


def descend(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    if (view := bag_view(problem.detector, problem.trace.feature_map, problem.space)) is None:
        return False
    tangents = Tangents.at(0)
    menus = Menus(view, problem.space, tangents, problem.budget)
    for batch in gen_batches(len(rows), _MESSAGES_AT_ONCE):
        listed = zip(rows[batch], _menus(view, menus, problem, rows[batch]), strict=True)
        active = [(row, menu, Orders(menu, tangents, menus.most)) for row, menu in listed]
        for budget in budgets:
            limit = (budget * (1 + TOLERANCE / 2)) ** problem.space.power
            changes = [_changes(menu, orders.lowest_within(limit)) for _, menu, orders in active]
            passes = judge(Edits.of([row for row, _, _ in active], changes), budget)
            active = [it for it, passed in zip(active, passes, strict=True) if not passed]
    return True


def _margins(view: BagView, space: Space, contents: EditedSamples) -> Margins:
    """The log-odds that some instance is malicious."""
    if view.is_halved:
        ((column, lexicon),) = space.lexicons.items()
        weights = view.weights[0, space.first_word[column] :]
        parts = (halves(lexicon.positions(text)) for text in contents.texts[column])
        sums = np.array([[weights[np.unique(it[it >= 0])].sum() for it in two] for two in parts])
    else:
        sums = (contents.values != 0) @ view.weights.T
    odds = log_odds(np.logaddexp(0, view.biases + sums).sum(axis=1).clip(1e-300))
    return odds, 1 + np.abs(odds)


def _menus(view: BagView, menus: Menus, problem: Problem, rows: Ints) -> Iterator[BagChanges]:
    if view.is_halved:
        return (menus.of_halves(row, 0) for row in rows.tolist())
    values = problem.space.values(rows)
    return (menus.of(it.astype(np.int64)) for it in np.split(values.indices, values.indptr[1:-1]))


def _through_halves(menus: Menus, row: int, tangents: Tangents) -> list[Change]:
    """Guess how many words will be appended, until the answer appends that many."""
    tried: set[int] = set()
    appended, best, least = 0, [], np.inf
    while appended not in tried and len(tried) < _GUESSES:
        tried.add(appended)
        menu = menus.of_halves(row, appended)
        chosen = Orders(menu, tangents, menus.most).cheapest(_ROUNDING)
        if chosen is None:
            break
        appended, changes = int(menu.values[chosen].sum()), _changes(menu, chosen)
        after = menus.of_halves(row, appended)
        is_taken = np.isin(after.columns + 1j * after.values, [complex(*it) for it in changes])
        suspicion = np.logaddexp(0, after.margins - after.gains[:, is_taken].sum(axis=1)).sum()
        if suspicion < tangents.suspicion and menu.prices[chosen].sum() < least:
            best, least = changes, menu.prices[chosen].sum()
    # Disguises alone leave the middle where it is.
    menu = menus.of_halves(row, 0)
    menu = menu.take(menu.values == 0)
    chosen = Orders(menu, tangents, menus.most).cheapest(_ROUNDING)
    return (
        _changes(menu, chosen) if chosen is not None and menu.prices[chosen].sum() < least else best
    )


def _changes(menu: BagChanges, chosen: Ints | None) -> list[Change]:
    if chosen is None:
        return []
    return list(zip(menu.columns[chosen].tolist(), menu.values[chosen].tolist(), strict=True))
