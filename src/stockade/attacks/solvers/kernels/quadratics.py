"""Quadratics that are negative wherever, in a box, a kernel machine's margin is under its aim.

Each support vector's term depends on a step only through one product, and is bounded by a parabola
over the span of that product. The parabolas are summed before anything is minimised, so support
vectors of the two classes still cancel. Only their third-order errors add up.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.solvers.kernels.box import FeatureBox
from stockade.detectors.views.smooth import GaussianView, PolynomialView

_ROUNDING = 1e-11
# Spans are at least this long, which keeps the remainder of the exponential from cancelling.
_SHORTEST = 1e-3


class Quadratic(NamedTuple):
    """`constant + slopes @ step + step @ matrix @ step`.

    `bends` is how much the terms bend along each variable before they cancel.
    """

    constant: float
    slopes: Floats
    matrix: Floats
    bends: Floats


def under_gaussian(
    view: GaussianView,
    vectors: Floats,
    anchor: Floats,
    exponents: Floats,
    box: FeatureBox,
    aim: float,
) -> Quadratic:
    """`vectors` and `anchor` hold the moving features, and `exponents` are those at the anchor.

    For any centre, the margin less the aim has the sign of

        sum(alpha * exp(exponents + step @ directions)) + (bias - aim) * exp(growth),

    where `directions = 2 gamma (vectors - centre)`, and `growth` is what the step adds to
    `gamma |z - centre|^2`. The weighted mean of the vectors makes the directions shortest.
    """
    weights = np.abs(view.alpha) * np.exp(exponents - exponents.max())
    centre = vectors @ weights / weights.sum()
    directions = 2 * view.gamma * (vectors - centre[:, None])
    low, high = box.spans(directions)
    # (exp(x) - 1 - x) / x^2 rises with x, so each term is worst at one end.
    worst = np.where(view.alpha > 0, np.minimum(low, -_SHORTEST), np.maximum(high, _SHORTEST))
    terms = view.alpha * np.exp(exponents)
    curves = (view.alpha * np.exp(exponents + worst) - terms * (1 + worst)) / worst**2
    summed = _summed(directions, terms, terms, curves)

    slopes, squares = 2 * view.gamma * (anchor - centre), np.full(len(anchor), view.gamma)
    bias, level, rise = view.bias - aim, 1.0, 1.0
    if bias < 0:
        # The exponential lies above its tangent and under its chord.
        least, most = (
            sign * box.lowest(box.separable(sign * slopes, sign * squares)).floor
            for sign in (1, -1)
        )
        most = max(most, least + _SHORTEST)
        rise = (np.exp(most) - np.exp(least)) / (most - least)
        level = np.exp(least) - rise * least
    return Quadratic(
        summed.constant + bias * level - _ROUNDING * abs(bias),
        summed.slopes + bias * rise * slopes,
        summed.matrix + np.diag(bias * rise * squares),
        summed.bends + abs(bias) * rise * squares,
    )


def under_polynomial(
    view: PolynomialView, vectors: Floats, bases: Floats, box: FeatureBox, aim: float
) -> Quadratic:
    """`vectors` hold the moving features, and the kernels at the anchor are powers of `bases`."""
    degree, directions = view.degree, view.gamma * vectors
    low, high = box.spans(directions)

    def coefficients(order: int) -> Floats:
        return np.asarray(view.alpha * comb(degree, order) * bases ** max(degree - order, 0))

    curves = coefficients(2)
    for order in range(3, degree + 1):
        ends = coefficients(order) * np.stack([low, high]) ** (order - 2)
        curves = curves + ends.min(axis=0, initial=0)
    summed = _summed(directions, coefficients(0), coefficients(1), curves)
    return summed._replace(constant=summed.constant + view.bias - aim)


def _summed(directions: Floats, terms: Floats, slopes: Floats, curves: Floats) -> Quadratic:
    """The sum of a parabola along each direction."""
    bends = (directions * directions) @ np.abs(curves)
    return Quadratic(
        float(terms.sum() - _ROUNDING * np.abs(terms).sum()),
        directions @ slopes,
        (directions * curves) @ directions.T - np.diag(_ROUNDING * bends),
        bends,
    )
