"""Lines that bound what a change of each term's count gains. Compiled, so import it late.

A term with the frequency f adds `pull * f + weight * |f| ** power` to the sum that the attacker
lowers. Any a occurrences more and r fewer then gain at most `toll + up * a + down * r`.
"""

import math

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.compiled import compiled

COUNT, BINARY, SUBLINEAR = range(3)


@compiled
def slopes(
    pulls: Floats,
    weights: Floats,
    shape: tuple[int, int],
    counts: Ints,
    reaches: tuple[Ints, Ints],
    touches: Floats,
) -> tuple[Floats, Floats, float, float]:
    """`up` and `down` for each term, the sum less all tolls, and the magnitude of its parts.

    `shape` is the kind of frequency and the power. A count rises and falls by at most its
    `reaches`. Where gains diminish, a line touches them `1 + |touches|` occurrences away, on the
    side of that sign.
    """
    up, down, total, size = np.empty(len(pulls)), np.empty(len(pulls)), 0.0, 0.0
    for term in range(len(pulls)):
        curve = pulls[term], weights[term], shape[0], shape[1]
        count, rise, fall, touch = counts[term], reaches[0][term], reaches[1][term], touches[term]
        if count == 0 and fall == 0 and touch == 0:
            up[term] = _slope_from_nothing(curve, rise)
            down[term] = -up[term]
            continue
        toll = _toll(curve, count, rise if touch > 0 else fall, touch)
        rising, falling = _slope(curve, count, 1, rise, toll), _slope(curve, count, -1, fall, toll)
        # An occurrence that goes and comes back gains nothing, so the two must not sum under 0.
        if (rise > 0) == (fall > 0) and max(rising, falling) < 0:
            rising = falling = 0.0
        up[term] = rising if rising >= falling else max(rising, -falling)
        down[term] = max(falling, -up[term])
        total += _part(curve, count) - toll
        size += abs(_part(curve, count)) + toll
    return up, down, total, size


@compiled
def step_gains(
    pulls: Floats,
    weights: Floats,
    shape: tuple[int, int],
    counts: Ints,
    terms: Ints,
    signs: Ints,
    steps: int,
) -> Floats:
    """For each of the `terms`, what each further step of its count in that direction gains."""
    gains = np.empty((len(terms), steps))
    for at, term in enumerate(terms):
        curve = pulls[term], weights[term], shape[0], shape[1]
        for step in range(steps):
            count = counts[term] + signs[at] * step
            gains[at, step] = _part(curve, count) - _part(curve, count + signs[at])
    return gains


@compiled
def pair_gains(
    up: Floats, weights: Floats, counts: Ints, rises: Ints, terms: Ints, present: Ints
) -> tuple[Floats, Floats]:
    """`up` for each pair within added words and at their ends, if its tokens are so `present`."""
    inner, outer = np.empty(len(terms)), np.empty(len(terms))
    for at, term in enumerate(terms):
        own, most = present[at], rises[term]
        growth = -weights[term] if own < most and counts[term] == 0 else 0.0
        inner[at], outer[at] = up[term] + growth * own, up[term] - growth * (most - own)
    return inner, outer


@compiled
def phrase_reaches(phrases: Ints, present: Ints, widths: Ints, added: int) -> Ints:
    """How often each phrase, a column of tokens, can occur once so many words are added.

    The message and its disguises hold a token `present` times, and an added word that holds it has
    at most `widths` tokens. Each occurrence needs one of each distinct token for itself.
    """
    most = np.empty(phrases.shape[1], np.int64)
    for at in range(len(most)):
        rarest, total, widest, distinct = np.inf, 0, 0, 0
        for place in range(len(phrases)):
            token, times = phrases[place, at], 0
            for earlier in range(place):
                times += phrases[earlier, at] == token
            rarest = min(rarest, present[token] + added * widths[token] - times)
            if times == 0:
                total, distinct = total + present[token], distinct + 1
                widest = max(widest, widths[token])
        most[at] = min(rarest, (total + added * widest) // distinct)
    return most


@compiled
def _frequency(kind: int, count: int) -> float:
    if kind == COUNT or count == 0:
        return float(count)
    return 1.0 if kind == BINARY else 1 + math.log(count)


@compiled
def _part(curve: tuple[float, float, int, int], count: int) -> float:
    pull, weight, kind, power = curve
    frequency = _frequency(kind, count)
    return pull * frequency + weight * (frequency * frequency if power == 2 else abs(frequency))


@compiled
def _slope(
    curve: tuple[float, float, int, int], count: int, sign: int, reach: int, toll: float
) -> float:
    level, steepest = _part(curve, count) - toll, -np.inf
    for steps in range(1, reach + 1):
        steepest = max(steepest, (level - _part(curve, count + sign * steps)) / steps)
    return steepest


@compiled
def _slope_from_nothing(curve: tuple[float, float, int, int], reach: int) -> float:
    """As `_slope` for a term that the message lacks. Nearly all are such, so it avoids the loop."""
    _, weight, kind, _ = curve
    if reach <= 0:
        return 0.0
    first = -_part(curve, 1)
    if weight >= 0 or kind == BINARY:
        return first if first >= 0 else first * _frequency(kind, reach) / reach
    return -_part(curve, reach) / reach if kind == COUNT else _slope(curve, 0, 1, reach, 0.0)


@compiled
def _toll(curve: tuple[float, float, int, int], count: int, reach: int, touch: float) -> float:
    """Where the line that touches the gains starts. Gains that do not diminish get a chord."""
    sign, steps = (1 if touch > 0 else -1), 1 + int(abs(touch))
    steps = min(steps, reach - 1)
    if touch == 0 or steps < 1:
        return 0.0
    here = _part(curve, count + sign * steps)
    last = _part(curve, count + sign * (steps - 1)) - here
    following = here - _part(curve, count + sign * (steps + 1))
    if following >= last:
        return 0.0
    slope = last + (following - last) * min(1 + abs(touch) - steps, 1.0)
    return max(_part(curve, count) - here - slope * steps, 0.0)
