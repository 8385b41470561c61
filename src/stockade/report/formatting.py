"""Rates, costs and intervals as every report writes them."""

import math
from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from stockade._util.arrays import Floats
from stockade._util.formatting import counted, shortened
from stockade.threat.limits import TOLERANCE, exceeds
from stockade.threat.space import Space

# A continuous move steps just past the threshold, so its cost exceeds even an exact bound.
_NEARLY = 1e-5
AT_MOST = "at most"


def cell_text(value: object) -> str:
    """A value from a table."""
    if value is None:
        return "missing"
    return f"{value:.7g}" if isinstance(value, float) else shortened(str(value))


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def percent(share: float) -> str:
    """A share as a percentage, which is 0% or 100% only if the share is exactly that."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def points(share: float) -> str:
    """A difference between two rates, in percentage points."""
    figure = f"{share * 100:.{2 if abs(share) < 0.01 else 3}g}"
    return f"{figure} {'point' if figure in ('1', '-1') else 'points'}"


def percentage_points(share: float) -> str:
    """As `points`, in full, for a sentence that is read alone."""
    return points(share).replace("point", "percentage point")


def number(value: float) -> str:
    """Three significant digits, or all that stand before the point."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def interval(proven: float, found: float, worded: Callable[[float], str] = number) -> str:
    """A figure that lies between what is proven and what was found; one number where they meet.

    A range from 0 would read as a measurement, where there is only a lack of proof.

    >>> interval(0, 49.5), interval(3.25, 3.25), interval(0.5, 1, percent)
    ('at most 49.5', '3.25', '50.0% to 100%')
    """
    low, high = worded(proven), worded(found)
    if low == high or _meet(proven, found):
        return high
    return f"{low} to {high}" if proven else f"{AT_MOST} {high}"


def spread(values: Sequence[float], worded: Callable[[float], str] = percent) -> str:
    """From the least value to the greatest; one figure where they read the same."""
    low, high = worded(min(values)), worded(max(values))
    return low if low == high else f"{low} to {high}"


def cost_at_most(cost: float) -> str:
    """A cost rounded up, so that the figure shown is enough to pay for the evasion."""
    return _rounded(cost * (1 - TOLERANCE / 2), ROUND_CEILING)


def cost_between(lower_bound: float, cost: float, budget: float = math.inf) -> str:
    """The interval that holds a cheapest cost, rounded outwards so that it still does.

    >>> cost_between(1.239, 2.341), cost_between(3, 3), cost_between(3, math.inf, budget=50)
    ('1.23 to 2.35', '3', '3 to over 50')
    """
    most = cost_at_most(cost) if math.isfinite(cost) else f"over {budget:,.15g}"
    if _meet(lower_bound, cost) or exceeds(lower_bound, budget):
        return most
    if not lower_bound:
        return f"{AT_MOST} {most}" if math.isfinite(cost) else "unknown"
    return f"{_rounded(lower_bound * (1 + TOLERANCE / 2), ROUND_FLOOR)} to {most}"


def _meet(proven: float, found: float) -> bool:
    return math.isclose(proven, found, rel_tol=_NEARLY)


def _rounded(cost: float, rounding: str) -> str:
    digits = max(3, len(f"{cost:.0f}"))
    return f"{float(Context(digits, rounding).create_decimal(Decimal(cost))):,.15g}"


def _ends(prices: Floats) -> set[float]:
    """The least and the most, if there are any."""
    return {prices.min(), prices.max()} if len(prices) else set()


def counted_change(space: Space) -> str | None:
    """What a cost counts, where every change costs 1; None where it is not a count."""
    word_prices = _ends(space.word_prices[np.isfinite(space.word_prices)])
    column_prices = _ends(space.limits.cost[space.plain_columns])
    action_prices = set(space.action_prices.tolist())
    is_sized = space.power == 2 or (column_prices and space.limits.norm != "l0")
    if (word_prices | column_prices | action_prices) - {1} or is_sized:
        return None
    if action_prices or bool(word_prices) == bool(column_prices):
        return "change"
    return "changed word" if word_prices else "changed column"


def priced(cost: float, space: Space) -> str:
    """A cost in words: `3 changed words`, or `changes that cost 2.5`."""
    if change := counted_change(space):
        return counted(int(cost), change)
    return f"changes that cost {cost_at_most(cost)}"


def priced_between(lower_bound: float, cost: float, space: Space) -> str:
    """As `priced`, for a cheapest cost that is bracketed: `1 to 3 changed words`."""
    if _meet(lower_bound, cost):
        return priced(cost, space)
    if not counted_change(space):
        return f"changes that cost {cost_between(lower_bound, cost)}"
    fewest = math.ceil(lower_bound * (1 - TOLERANCE))
    if fewest == cost:
        return priced(cost, space)
    return f"{f'{fewest:,} to' if fewest else AT_MOST} {priced(cost, space)}"


def in_units(figure: str, space: Space) -> str:
    """A cost that is written already, with its unit: `2.5 changed words`."""
    if change := counted_change(space):
        return f"{figure} {change}{'' if figure.split()[-1] == '1' else 's'}"
    return f"changes that cost {figure}"


def within_budget(budget: float, space: Space) -> str:
    """A budget in words: `up to 50 changed words`, or `changes that cost up to 50`."""
    if counted_change(space):
        return f"up to {priced(budget, space)}"
    return f"changes that cost up to {budget:,.15g}"
