"""Cheap lower bounds for smooth models. Costs are raised to the norm's power."""

import numpy as np

from stockade._util.arrays import Floats, Ints, spread
from stockade.attacks.solvers.combinations import combinations
from stockade.attacks.solvers.smooth.region import Region
from stockade.threat.limits import TOLERANCE


def distance_bounds(region: Region, aims: Floats) -> Floats:
    """Bounds from the distance within which the margin cannot fall to the aim, and its price."""
    land, (products, squares) = region.landscape, region.origin.products()
    low, high = np.full(len(aims), 1e-9), np.full(len(aims), 1e6)
    for _ in range(18):
        middle = np.sqrt(low * high)
        holds = land.view.floors(products, squares, middle) > aims
        low, high = np.where(holds, middle, low), np.where(holds, high, middle)
    radii = np.where(low > 1e-9, low, 0)

    speed = np.sqrt((land.rise**2).sum(axis=1))
    jump = np.where(land.is_word, np.minimum(land.limits.rate, land.limits.cost), land.limits.cost)
    has_gaps = land.space.has_gaps[np.where(land.is_word, 0, land.columns)] & ~land.is_word
    if land.space.limits.norm == "l0" or land.is_word.all():
        # Each change moves the features by at most its column's whole range.
        ends = land.limits.low, land.limits.high
        extent = np.fmax(ends[1], region.origin.values) - np.fmin(ends[0], region.origin.values)
        known = land.is_smooth & ~has_gaps & (land.is_step | np.isfinite(extent))
        farthest = np.where(known, speed * np.where(land.is_step | ~known, 1, extent), np.inf)
        return np.asarray(
            np.maximum(radii**2 / (farthest**2 / jump + 1e-300).max(axis=1), jump.min())
        )
    # Any other move costs at least its column's price, or that of one step.
    rate, step = land.rate, land.limits.step
    curved = ~land.is_smooth & ~land.is_word & ~land.limits.is_category
    others = np.where(curved, np.minimum(jump, rate * step), jump)[has_gaps | ~land.is_sliding]
    fastest = (speed / rate)[land.is_sliding].max(initial=1e-100)
    return np.asarray(np.minimum(radii / fastest, others.min(initial=np.inf)) ** land.space.power)


def by_enumeration(
    region: Region, sample: int, aims: tuple[float, float], known: float, ceiling: float, most: int
) -> tuple[float, Floats | None]:
    """Score every edit that costs less than `ceiling`, or than what `most` edits can cover.

    Returns a bound, which is no worse than the one `known`, and the cheapest evasion among them.
    A margin under the first of `aims` may evade, and one under the second does.
    """
    land, origin = region.landscape, region.origin.take([sample])
    if (options := _options(region, sample, ceiling, most)) is None:
        return known, None
    at, values, prices = options
    while (sets := combinations(at, prices, ceiling * (1 - TOLERANCE), most)) is None:
        ceiling *= 0.7
        if ceiling <= known:
            return known, None
    members, costs = sets
    used = members.indices.max(initial=-1) + 1
    shifts = members[:, :used] @ land.shifts(at[:used], origin.values[0, at[:used]], values[:used])
    margins = origin.margins_after(np.zeros(len(costs), np.int64), shifts)
    bound = max(known, costs[margins < aims[0]].min(initial=ceiling))
    if not (margins < aims[1]).any():
        return bound, None
    chosen = members[[np.where(margins < aims[1], costs, np.inf).argmin()]].indices
    origin.values[0, at[chosen]] = values[chosen]
    return bound, origin.values[0]


def _options(
    region: Region, sample: int, ceiling: float, most: int
) -> tuple[Ints, Floats, Floats] | None:
    """Every single change under the ceiling, cheapest first; None if they are too many to list."""
    land, old = region.landscape, region.origin.values[sample]
    limits, reach = land.space.limits, ceiling ** (1 / land.space.power)
    listed = np.isin(land.columns, list(limits.choices))
    stepped, words = np.flatnonzero(~listed & ~land.is_word), np.flatnonzero(land.is_word)
    columns = land.columns[stepped]
    if len(old) > most or (limits.step[columns] == 0).any():
        return None
    by_distance = (limits.norm != "l0") & ~np.isnan(old[stepped])
    steps = np.where(
        by_distance, np.floor(reach / (limits.rate * limits.step)[columns]) + 1, np.inf
    )
    counts = np.minimum(2 * steps, (limits.high - limits.low)[columns] / limits.step[columns])
    tops = old[words] + np.floor(reach / land.limits.rate[words]) + 2
    if counts.sum() + tops.sum() > 20 * most:
        return None

    cell, targets = limits.grid(columns, old[stepped], steps)
    word, count = spread(tops.astype(np.int64))
    blank = np.flatnonzero(land.limits.blankable)
    parts = [(stepped[cell], targets), (words[word], count), (blank, np.full(len(blank), np.nan))]
    for category in np.flatnonzero(listed):
        choices = limits.choices[land.columns[category]]
        parts.append((np.full(len(choices), category), choices))
    at, values = map(np.concatenate, zip(*parts, strict=True))
    prices = land.prices(at, old[at], values)
    order = np.argsort(prices, kind="stable")
    order = order[(prices[order] > 0) & (prices[order] < ceiling)]
    return at[order], values[order], prices[order]
