"""Bounds a separable cost under linear rows, by moving the rows into the cost."""

from dataclasses import replace

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade.attacks.solvers.networks.ball import ROUNDING, Ball
from stockade.attacks.solvers.networks.quadratic import minimise

_SHORTLIST = 32
_ROUNDS = 4
_CUTOFF = 2.0


def lagrangian(
    ball: Ball, forms: Floats, depth: float, corner: Bools, merits: Floats
) -> tuple[Floats, Ball, Floats, int]:
    """The cheapest point of the ball at which no affine form is negative, and the last is `depth`.

    Returns that point, a smaller ball that holds all points at which no form is negative, the
    multipliers that make it, and the work. The search starts from a cheapest `corner` of the box.
    Few variables with linear costs move, so they enter in rounds, by `merits` for their price.
    """
    lengths = np.sqrt(np.einsum("ij,ij->j", forms[:-1], forms[:-1]))
    lengths += 1e-9 * abs(forms[-1]) + 1e-100
    signs, limits = 1.0 - 2 * corner, -forms[-1] - corner @ forms[:-1]
    limits[-1] += depth
    is_used, sizes = forms[:-1].any(axis=1), abs(forms).sum(axis=0)
    is_waiting = is_used & (ball.square == 0) & (ball.linear > 0)
    found, work = [], 0
    for _ in range(_ROUNDS):
        waiting = np.flatnonzero(is_waiting)
        is_waiting[waiting[np.argsort(merits[waiting] / ball.linear[waiting])[:_SHORTLIST]]] = False
        tried = np.flatnonzero(is_used & ~is_waiting)
        prices = ball.square[tried] / ball.limit, ball.linear[tried] / ball.limit
        rows = np.ascontiguousarray((forms[tried] / lengths).T * signs[tried])
        x = np.zeros(len(signs))
        x[tried], multipliers, steps = minimise(*prices, rows, limits / lengths, _CUTOFF)
        work += steps * len(tried) * (2 * len(tried) + len(limits)) // 4
        multipliers *= ball.limit / lengths
        pull, rounding = forms @ multipliers, ROUNDING * (sizes @ multipliers + ball.limit)
        merits = -pull[:-1]
        tilted = replace(ball, base=ball.base - pull[-1] - rounding, linear=ball.linear + merits)
        found.append(((corner + signs * x).clip(0, 1), tilted, multipliers))
        if tilted.least > ball.limit or not tilted.least_terms[is_waiting].any():
            break
    return *max(found, key=lambda it: it[1].least), work
