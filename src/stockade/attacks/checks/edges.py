"""Allowed edits at the edges of what an attacker can do, where assumptions about a model fail."""

from dataclasses import replace
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints, differs, distinct, groups, spread
from stockade.threat.edits import ACT, SET, Edits
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD, DISGUISE, TEXT_EDITS

_MAGNITUDES = (1e-30, 1e-9, 1.0, 1e9, 1e18, 1e30)
# The first is a blank. The infinities stand for the ends of a column's range.
_NUMBERS = np.array([np.nan, 0, -np.inf, np.inf, *_MAGNITUDES, *np.negative(_MAGNITUDES)])
# Further kinds of edge: a step either way, and the value of another sample.
_UP, _DOWN, _BORROWED = range(len(_NUMBERS), len(_NUMBERS) + 3)
_EDGES = _BORROWED + 1
_MOST_COLUMNS = 2000
_MOST_CATEGORIES = 5000
_MOST_WORDS = 100
_MOST_TIMES = 1000


def sweeps(space: Space, rows: Ints, random: np.random.Generator) -> Edits:
    """Candidates that each move all columns to one kind of edge, and so visit every category."""
    limits, columns = space.limits, _some_columns(space, random)
    if not len(columns):
        return Edits.none(rows[:0])
    ends = np.clip(_NUMBERS[:, None], limits.low[columns], limits.high[columns])
    ends = np.where(limits.step[columns] == 1, np.round(ends), ends) + 0.0
    different = {it.tobytes(): edge for edge, it in enumerate(ends)}.values()
    most = max((len(it) + 1 for it in limits.choices.values()), default=0)
    edges = np.union1d(list(different), np.arange(min(most, _MOST_CATEGORIES)))
    # Past the edges of numbers, only the categories are left to visit.
    is_wanted = (edges[:, None] < _EDGES) | np.isin(columns, list(limits.choices))
    owners, at = np.nonzero(is_wanted)
    starts = random.choice(rows, len(edges))
    return _to_edges(space, starts, owners, columns[at], edges[owners], random)


def scattered(space: Space, starts: Ints, random: np.random.Generator) -> Edits:
    """A candidate for each of `starts`, with one, a few or many columns, actions and words."""
    columns = _some_columns(space, random)
    counts = np.minimum(_mostly_few(len(columns), len(starts), random), _MOST_WORDS)
    owners, _ = spread(counts)
    cells = distinct(owners * len(columns) + random.integers(len(columns) or 1, size=len(owners)))
    owners, at = np.divmod(cells, len(columns) or 1)
    # Other samples' values are mild, so they keep some candidates near the model's decision.
    is_mild = (random.random(len(starts)) < 0.5)[owners]
    edges = np.where(is_mild, _BORROWED, random.integers(_EDGES, size=len(owners)))
    edges += _EDGES * random.integers(_MOST_CATEGORIES, size=len(owners))
    edits = _to_edges(space, starts, owners, columns[at], edges, random)
    if len(space.action_prices):
        edits = Edits.merged([edits, _acted(space, starts, random)])
    if not space.lexicons:
        return edits
    reworded = Edits.merged(_reworded(space, starts, random))
    counts = np.array([edit.variants for edit in TEXT_EDITS])[reworded.kinds]
    return Edits.merged([edits, replace(reworded, variants=random.integers(counts))])


def _some_columns(space: Space, random: np.random.Generator) -> Ints:
    columns = space.plain_columns
    if len(columns) > _MOST_COLUMNS:
        return np.sort(random.choice(columns, _MOST_COLUMNS, replace=False))
    return columns


def _mostly_few(most: Any, count: int, random: np.random.Generator) -> Ints:
    """Numbers from 1 to `most`, with each order of magnitude as likely as the next."""
    return np.asarray(np.minimum((most + 1.0) ** random.random(count), most), dtype=np.int64)


def _to_edges(
    space: Space,
    starts: Ints,
    owners: Ints,
    columns: Ints,
    edges: Ints,
    random: np.random.Generator,
) -> Edits:
    limits, table = space.limits, space.table
    old = table.at(starts[owners], columns)
    wanted = _numbers(space, columns, old, edges % _EDGES, random)
    listed = np.flatnonzero(np.isin(columns, list(limits.choices)))
    for column, at in groups(columns[listed]):
        choices = np.append(np.nan, limits.choices[column])
        wanted[listed[at]] = choices[edges[listed[at]] % len(choices)]
    new = limits.nearest(columns, old, wanted)
    return Edits.of_kind(SET, starts, owners, columns, new).where(
        differs(old, new) & ~(abs(new) > table.largest[columns])
    )


def _numbers(
    space: Space, columns: Ints, old: Floats, edges: Ints, random: np.random.Generator
) -> Floats:
    limits, table = space.limits, space.table
    wanted = _NUMBERS[np.minimum(edges, len(_NUMBERS) - 1)]
    wanted = np.clip(wanted, limits.low[columns], limits.high[columns])
    wanted = np.where(np.isinf(wanted), np.copysign(_MAGNITUDES[-1], wanted), wanted)
    for edge, sign in ((_UP, 1), (_DOWN, -1)):
        wanted = np.where(edges == edge, old + sign * limits.unit(columns), wanted)
    borrowed = np.flatnonzero(edges == _BORROWED)
    wanted[borrowed] = table.at(random.integers(len(table), size=len(borrowed)), columns[borrowed])
    return wanted


def _acted(space: Space, starts: Ints, random: np.random.Generator) -> Edits:
    """For each of `starts`, one or two actions on average, each taken once or many times."""
    count = len(space.action_prices)
    owners, actions = np.nonzero(random.random((len(starts), count)) < 2 / (count + 2))
    times = _mostly_few(_MOST_TIMES, len(owners), random).astype(float)
    return Edits.of_kind(ACT, starts, owners, actions, times)


def _reworded(space: Space, starts: Ints, random: np.random.Generator) -> list[Edits]:
    """Disguises of a share of each sample's words, up to a limit, and additions, some twice."""
    add, disguise = space.word_prices[ADD], space.word_prices[DISGUISE]
    own = space.values(starts).tocoo()
    most = _MOST_WORDS / np.maximum(np.bincount(own.row, minlength=len(starts)), 1)
    shares = (random.choice([0, 0.05, 0.5, 1], len(starts)) * np.minimum(most, 1))[own.row]
    hidden = np.isfinite(disguise[own.col]) & (random.random(own.nnz) < shares)
    cells = own.row[hidden].astype(np.int64), own.col[hidden].astype(np.int64)
    disguises = Edits.of_kind(DISGUISE, starts, *cells, np.ones(len(cells[0])))
    if not len(addable := np.flatnonzero(np.isfinite(add))):
        return [disguises]
    owners, _ = spread(_mostly_few(min(len(addable), _MOST_WORDS), len(starts), random))
    added = distinct(owners * space.width + random.choice(addable, len(owners)))
    times = random.choice([1.0, 1.0, 2.0], len(added))
    owners, columns = np.divmod(added, space.width)
    return [disguises, Edits.of_kind(ADD, starts, owners, columns, times)]
