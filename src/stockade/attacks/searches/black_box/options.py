"""The single changes that a search without a view of the model tries on each sample."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.problem import Problem
from stockade.attacks.searches.benign import Hints
from stockade.attacks.searches.scores import quick_and_near
from stockade.threat.edits import ACT, SET, Change, Edits
from stockade.threat.limits import TOLERANCE, exceeds
from stockade.threat.text.kinds import ADD, DISGUISE, TEXT_EDITS, appending_kinds

# In wide data, a sample tries this many of the columns that it has and of those that it lacks.
_OWN_COLUMNS = 150
NEW_COLUMNS = 150
_SCREENED_WITH_HINTS = 3000
SCREENING_QUERIES = 20_000
_MODELS_COPIED = 3
_SHARES_OF_BUDGET = 2.5 ** -np.arange(7)
_SHARES_OF_RANGE = np.array([0, 1, 0.5])
# Rules may leave only a narrow window, or have a derived column peak inside the range.
_SHARES_UNDER_RULES, _STEPS_UNDER_RULES = np.array([0, 1, 0.5, 0.25, 0.75]), np.arange(1, 4)
_COUNTS_OF_ACTION = 10


class Changes(NamedTuple):
    """Changes to one sample, as `Edits` has them, with the `old` value of each column."""

    columns: Ints
    old: Floats
    values: Floats
    kinds: Ints

    def take(self, which: Any) -> "Changes":
        return Changes(*(array[which] for array in self))


@dataclass(frozen=True)
class Options:
    """Changes to one sample, the likeliest to help first.

    The first `singles` are for trying alone. The rest make up whole candidates, as positions in the
    arrays: the evasion already `known`, if any, and `imitations` of benign samples. `variants` has
    the variant for each kind of change.
    """

    row: int
    changes: Changes
    singles: int
    known: tuple[int, ...]
    imitations: list[tuple[int, ...]]
    variants: Ints


class Neighbourhood:
    """Learns, once for all samples, which columns matter and what benign samples hold."""

    def __init__(
        self,
        problem: Problem,
        rows: Ints,
        hints: Hints,
        variants: list[int],
        score: Callable[[Edits], Floats],
    ) -> None:
        self._problem, self._space = problem, problem.space
        space, self._benign, self._strength = problem.space, hints.benign, hints.strength
        # By kind of change. `ACT` and `SET` are negative, and so find the last two.
        self._variants = np.array([*variants, 0, 0])

        columns = space.plain_columns
        self._typical = np.zeros(space.table.width)
        if self._benign.shape[0] and len(columns) <= _SCREENED_WITH_HINTS:
            filled = np.nan_to_num(self._benign[:, columns].toarray())
            self._typical[columns] = np.median(filled, axis=0)

        addable = np.isfinite(space.word_prices[appending_kinds()]).any(axis=0)
        enterable = np.union1d(space.plain_columns, np.flatnonzero(addable))
        self._new = enterable[np.argsort(-self._strength[enterable], kind="stable")]
        if len(self._new) > NEW_COLUMNS:
            self._new = self._screened(rows, score)

    def of(self, row: int, known: list[Change]) -> Options:
        sample = self._space.values(np.array([row]))
        own = sample.indices[self._space.movable[sample.indices]]
        own = own[np.argsort(self._strength[own], kind="stable")][:_OWN_COLUMNS]
        columns = np.concatenate([own, np.setdiff1d(self._new, own, assume_unique=True)])
        singles = self._singles(columns, _cells(sample, columns))
        held = Edits.of([row], [known])
        singles = singles.take(np.argsort(-np.abs(self._strength[singles.columns]), kind="stable"))
        parts = [
            _joined([self._actions(), singles]),
            Changes(held.columns, self._space.replaced_by(held), held.values, held.kinds),
            *self._imitations(sample),
        ]
        ends = np.cumsum([len(part.columns) for part in parts])
        held_at, *imitations = [tuple(range(start, end)) for start, end in pairwise(ends)]
        return Options(row, _joined(parts), ends[0], held_at, imitations, self._variants)

    def _actions(self) -> Changes:
        """Each action, taken a few times and then ever more often, up to the budget."""
        prices, actions, times = self._space.action_prices, list[int](), list[float]()
        for action, most in enumerate(np.floor(self._problem.budget * (1 + TOLERANCE) / prices)):
            counts = np.union1d([2, 3], np.geomspace(1, max(most, 1), _COUNTS_OF_ACTION).round())
            times += counts[counts <= most].tolist()
            actions += [action] * (len(times) - len(actions))
        kinds = np.full(len(times), ACT)
        return Changes(np.array(actions, np.int64), np.zeros(len(times)), np.array(times), kinds)

    def _screened(self, rows: Ints, score: Callable[[Edits], Floats]) -> Ints:
        """Try many columns on the sample nearest the threshold, and keep those that help most."""
        problem = self._problem
        count = _SCREENED_WITH_HINTS if self._benign.shape[0] else SCREENING_QUERIES
        columns = self._new[: int(count * problem.effort)]
        row = quick_and_near(problem, rows)
        singles = self._singles(columns, _cells(self._space.values(np.array([row])), columns))
        columns, _, values, kinds = singles.take(slice(int(SCREENING_QUERIES * problem.effort)))
        owners = np.arange(len(columns))
        scores = score(
            Edits(np.full(len(owners), row), owners, columns, values, kinds, self._variants[kinds])
        )
        helping = columns[np.argsort(scores, kind="stable")][: (scores < problem.scores[row]).sum()]
        best = list(dict.fromkeys(helping.tolist()))[: NEW_COLUMNS * 3 // 4]
        # Verdicts alone, or a column that this sample already has, show no gain.
        return np.array(list(dict.fromkeys([*best, *self._new[:NEW_COLUMNS]]))[:NEW_COLUMNS])

    def _singles(self, columns: Ints, old: Floats) -> Changes:
        """Every allowed and affordable change worth trying in these cells, once each."""
        is_word = self._space.is_word(columns)
        plain = np.flatnonzero(~is_word)
        cell, values = self._targets(columns[plain], old[plain])
        distinct = np.unique(np.column_stack([cell, np.nan_to_num(values, nan=np.inf)]), axis=0)
        # A word that is there may also be worth repeating.
        may_append = (old == 0) | np.isin(columns, self._new[:NEW_COLUMNS])
        by_kind = {SET: plain[distinct[:, 0].astype(np.int64)]} | {
            kind: np.flatnonzero(is_word & (may_append if edit.appends else old > 0))
            for kind, edit in sorted(enumerate(TEXT_EDITS), key=lambda it: it[1].appends)
        }
        cell = np.concatenate(list(by_kind.values()))
        kinds = np.repeat(list(by_kind), [len(cells) for cells in by_kind.values()])
        values = np.ones(len(cell))
        values[kinds == SET] = np.where(np.isinf(distinct[:, 1]), np.nan, distinct[:, 1])

        changes = Changes(columns[cell], old[cell], values, kinds).take(cell.argsort(kind="stable"))
        prices = self._space.prices(*changes)
        return changes.take((prices > 0) & ~exceeds(prices, self._problem.budget))

    def _targets(self, columns: Ints, old: Floats) -> tuple[Ints, Floats]:
        limits = self._space.limits
        origin = limits.origin(columns, old)[:, None]
        low, high = limits.low[columns, None], limits.high[columns, None]
        scale = np.maximum(np.abs(origin), limits.unit(columns)[:, None])
        low = np.where(np.isfinite(low), low, np.minimum(origin, high) - 1000 * scale)
        high = np.where(np.isfinite(high), high, np.maximum(origin, low) + 1000 * scale)
        shares, steps = _SHARES_OF_RANGE, np.ones(1, np.int64)
        if self._space.rules:
            shares, steps = _SHARES_UNDER_RULES, _STEPS_UNDER_RULES
        sizes = [limits.step[columns, None] * steps]
        if limits.norm != "l0":
            sizes.append(self._problem.budget * _SHARES_OF_BUDGET / limits.rate[columns, None])
        wanted = np.hstack([
            low + shares * (high - low),
            self._typical[columns, None],
            np.zeros_like(origin),
            np.full_like(origin, np.nan),
            *(origin + sign * size for size in sizes for sign in (1, -1)),
        ])  # fmt: skip
        cell, _ = spread(np.full(len(columns), wanted.shape[1]))
        cells, values = [cell], [limits.nearest(columns[cell], old[cell], wanted.ravel())]
        for at in np.flatnonzero(np.isin(columns, list(limits.choices))):
            choices = limits.choices[columns[at]][:NEW_COLUMNS]
            cells.append(np.full(len(choices), at))
            values.append(choices)
        return np.concatenate(cells), np.concatenate(values)

    def _imitations(self, sample: Any) -> list[Changes]:
        """The allowed changes that bring the sample nearest to each of a few benign ones."""
        space, benign = self._space, self._benign
        if not benign.shape[0]:
            return []
        spans = np.ones(space.width)
        spans[: space.table.width] = np.nan_to_num(space.limits.high - space.limits.low, posinf=1.0)
        gaps = abs(benign - sample[np.zeros(benign.shape[0], np.int64)])
        gaps.data = np.minimum(
            np.nan_to_num(gaps.data / np.maximum(spans[gaps.indices], 1e-12), nan=1), 1
        )
        imitations = []
        for model in np.argsort(gaps.sum(axis=1), kind="stable")[:_MODELS_COPIED]:
            columns = gaps[[model]].indices.astype(np.int64)
            columns = columns[np.argsort(-np.abs(self._strength[columns]), kind="stable")]
            old, values = _cells(sample, columns), _cells(benign[[model]], columns)
            plain = ~space.is_word(columns)
            values[plain] = space.limits.nearest(columns[plain], old[plain], values[plain])
            wanted = plain | (values == 0) | (old == 0)
            kinds = np.select([plain, old == 0], [SET, ADD], DISGUISE)
            changes = Changes(columns, old, np.where(plain, values, 1), kinds)
            prices = space.prices(*changes)
            imitations.append(changes.take(wanted & (prices > 0) & np.isfinite(prices)))
        return imitations


def _joined(parts: list[Changes]) -> Changes:
    return Changes(*map(np.concatenate, zip(*parts, strict=True)))


def _cells(row: Any, columns: Ints) -> Floats:
    return np.asarray(row[:, columns].toarray()[0]) if len(columns) else np.empty(0)
