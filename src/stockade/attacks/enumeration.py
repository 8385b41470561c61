"""Bounds that hold for any model: something has to change, and few changes can all be tried."""

from contextlib import suppress
from typing import Any

import numpy as np
from pandas.api.types import is_bool_dtype

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade._util.errors import InputError
from stockade._util.progress import Advance
from stockade.attacks.problem import Problem
from stockade.attacks.solvers.combinations import combinations
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import ACT, SET, Edits
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import Space
from stockade.threat.text.kinds import TEXT_EDITS

NAME = "enumeration"
EDITS_PER_SAMPLE = 3000
_EDITS_AT_ONCE = 20_000
_RETREAT = 0.8


def least_price(space: Space) -> float:
    """What any change costs at least, even of a word that no lexicon lists."""
    return min([space.cheapest, *_text_prices(space)])


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    """Put to the model every edit that costs less than some ceiling, which is then a bound."""
    lister, waiting, size = _Lister(problem), [], 0
    ceilings = np.minimum(verifier.cost[rows], problem.budget * (1 + 4 * TOLERANCE))
    # A model that keeps failing would end the run, though the search got round its failures.
    with suppress(InputError):
        for listed in filter(
            None, map(lister.all_under, rows, verifier.lower_bound(rows), ceilings)
        ):
            waiting.append(listed)
            if (size := size + len(listed[1])) >= _EDITS_AT_ONCE:
                _try_all(problem.space, verifier, waiting)
                waiting, size = [], 0
        if waiting:
            _try_all(problem.space, verifier, waiting)
    return rows[:0]


def is_worth_trying(problem: Problem, verifier: Verifier, rows: Ints) -> Bools:
    """The rows whose bound enumeration might raise."""
    reach = _Lister(problem).reach if problem.effort else 0.0
    return ~verifier.is_exact(rows) & (verifier.lower_bound(rows) < reach)


def _try_all(space: Space, verifier: Verifier, found: list[tuple[Ints, Edits, float]]) -> None:
    rows, parts, ceilings = zip(*found, strict=True)
    edits, bounds = Edits.joined(parts), np.array(ceilings)
    scores, passes = verifier.submit(edits, NAME, is_check=True)
    # An edit that the model failed on was not seen to be flagged.
    is_open = np.flatnonzero(passes | np.isinf(scores))
    sample, _ = spread(np.array([len(it) for it in parts]))
    np.minimum.at(bounds, sample[is_open], space.costs(edits.take(is_open)))
    verifier.prove(np.concatenate(rows), bounds)


class _Lister:
    """Lists a sample's edits, up to `reach`: the least price of a change that cannot be listed."""

    def __init__(self, problem: Problem) -> None:
        self._space = space = problem.space
        self._most = int(EDITS_PER_SAMPLE * problem.effort)
        limits, columns = space.limits, space.plain_columns
        has_choices = np.isin(columns, list(limits.choices))
        is_listed = np.where(has_choices, _has_all_choices(problem), limits.step[columns] > 0)
        self._chosen = columns[is_listed & has_choices]
        self._stepped = columns[is_listed & ~has_choices]
        # A word may go anywhere, and an action shifts the values that a column may take.
        is_acted_on = space.rules is not None and np.isin(columns, space.rules.acted_on).any()
        prices: list[Any] = [
            np.where(limits.is_sized, 0.0, limits.cost)[columns[~is_listed]],
            _text_prices(space),
            space.action_prices if is_acted_on else [],
        ]
        self.reach = float(np.concatenate(prices).min(initial=np.inf))

    def all_under(self, row: int, known: float, ceiling: float) -> tuple[Ints, Edits, float] | None:
        """The row, its edits under the highest ceiling that leaves few enough, and that ceiling.

        None if that is no higher than the bound `known`.
        """
        space, power = self._space, self._space.power
        changes, ceiling = self._single_changes(row, min(ceiling, self.reach))
        old = space.replaced_by(changes)
        prices = space.prices(changes.columns, old, changes.values, changes.kinds)
        order = np.argsort(prices, kind="stable")
        order = order[(prices[order] > 0) & (prices[order] < ceiling)]
        slots, prices = (2 * changes.columns + (changes.kinds == ACT))[order], prices[order]
        while ceiling > known * (1 + TOLERANCE) and ceiling > 0:
            limit = ceiling**power * (1 - TOLERANCE / 4)
            if sets := combinations(slots, prices**power, limit, self._most):
                owners, _ = spread(np.diff(sets[0].indptr))
                its = changes.where(order[sets[0].indices])
                edits = Edits(
                    np.full(len(sets[1]), row), owners, its.columns, its.values, its.kinds
                )
                bound = max(ceiling, float(space.rounded_up(np.array(limit))) ** (1 / power))
                return np.array([row]), edits, min(bound, self.reach)
            ceiling *= _RETREAT
        return None

    def _single_changes(self, row: int, ceiling: float) -> tuple[Edits, float]:
        """As one candidate, each change under the ceiling, which is lowered if they are many."""
        space, limits = self._space, self._space.limits
        columns, old = (
            self._stepped,
            space.table.at(np.full(len(self._stepped), row), self._stepped),
        )
        is_sized = limits.is_sized[columns] & ~np.isnan(old)
        price = np.where(is_sized, (limits.rate * limits.step)[columns], limits.cost[columns])
        farthest = max(self._most // max(2 * len(columns), 1), 1)
        steps = np.where(is_sized, np.minimum(np.ceil(ceiling / price), farthest), np.inf)
        spans = [limits.span(columns, old, sign) for sign in (1, -1)]
        counts = np.sum([(np.minimum(most, steps) - least + 1).clip(0) for least, most in spans], 0)
        is_cut = np.any([most > steps for _, most in spans], axis=0)
        order = np.argsort(price, kind="stable")
        kept, dropped = np.split(order, [(np.cumsum(counts[order]) <= self._most).sum()])
        acts = np.minimum(np.ceil(ceiling / space.action_prices), self._most)
        unlisted = price[dropped], ((steps + 1) * price)[is_cut], (acts + 1) * space.action_prices

        cell, values = limits.grid(columns[kept], old[kept], steps[kept])
        blanks = np.flatnonzero(limits.blankable)
        cells = [(columns[kept][cell], values), (blanks, np.full(len(blanks), np.nan))]
        for column in self._chosen.tolist():
            cells.append((np.full(len(limits.choices[column]), column), limits.choices[column]))
        action, times = spread(acts.astype(np.int64))
        parts = [_as_one(SET, row, *it) for it in cells] + [
            _as_one(ACT, row, action, times.astype(float) + 1)
        ]
        return Edits.merged(parts), float(np.concatenate(unlisted).min(initial=ceiling))


def _text_prices(space: Space) -> list[float]:
    return [space.word_price(at, kind) for at in space.lexicons for kind in range(len(TEXT_EDITS))]


def _as_one(kind: int, row: int, columns: Ints, values: Floats) -> Edits:
    return Edits.of_kind(kind, np.array([row]), np.zeros(len(columns), np.int64), columns, values)


def _has_all_choices(problem: Problem) -> Bools:
    """For each plain column, whether the model can tell no other category from those listed."""
    space, columns = problem.space, problem.space.plain_columns
    encoded = problem.pipeline.encoded if problem.pipeline.feature_map else {}
    coded = [column for column, it in encoded.items() if not it.is_also_number]
    flags = np.array([is_bool_dtype(it) for it in space.table.dtypes])
    is_flag = flags[columns % len(flags)]
    return np.asarray(~space.limits.undeclared.values[columns] | np.isin(columns, coded) | is_flag)
