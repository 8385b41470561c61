"""Finds rows of a matrix that are whole multiples of a few others added up, but for some noise."""

from collections.abc import Iterator

import numpy as np

from stockade._util.arrays import Bools, Floats

_MOST_PARTS, _MOST_TARGETS, _MOST_FACTOR = 20, 60, 12
_ROUNDS, _LEAST_SAMPLES, _SAMPLES = 3, 30, 1000
# The share of the samples, those that fit worst, which a later round leaves out.
_TRIMMED = 0.08
# A part must explain this much of what is left, and a target be explained but for this much.
_LEAST_GAIN, _MOST_UNEXPLAINED = 0.03, 0.35
_NOTHING = 1e-13

# Factors by variable, and the constant that the weighted sum comes to.
Identity = tuple[dict[int, int], float]


def identities(values: Floats) -> Iterator[Identity]:
    """Guess weighted sums that are constant. `values` has a row for each variable, with gaps.

    The caller must test what is guessed.
    """
    is_complete = np.isfinite(values).all(axis=0)
    if _LEAST_SAMPLES <= is_complete.sum() < (1 - _TRIMMED) * values.shape[1]:
        yield from _regressed(values[:, is_complete][:, :_SAMPLES])
    yield from _regressed(values[:, :_SAMPLES])


def _regressed(values: Floats) -> Iterator[Identity]:
    """Fit each variable to a few others, and again without samples that fit worst or lack one."""
    is_known = np.isfinite(values)
    centres = [_median(it[known], 0) for it, known in zip(values, is_known, strict=True)]
    centred = np.where(is_known, values - np.array(centres)[:, None], 0)
    scales = np.array([_median(it[it > 0], 1) for it in abs(centred)])
    # The last variable is the constant. Samples of equal length keep outliers from taking over.
    scaled = np.vstack([centred / scales[:, None], np.ones(values.shape[1])])
    scaled /= np.linalg.norm(scaled, axis=0)
    products = scaled @ scaled.T

    fits = {at: _fit(products, at) for at in np.flatnonzero(centred.any(axis=1)).tolist()}
    unexplained = {
        at: np.median(abs(weights @ scaled)[is_known[at]]) / abs(scaled[at, is_known[at]]).mean()
        for at, weights in fits.items()
        if np.count_nonzero(weights[:-1]) > 1
    }
    hopeful = sorted(unexplained, key=unexplained.__getitem__)
    for target in [it for it in hopeful if unexplained[it] < _MOST_UNEXPLAINED][:_MOST_TARGETS]:
        weights = fits[target]
        for attempt in range(_ROUNDS):
            factors = weights[:-1] / scales * scales[target]
            parts = np.flatnonzero(factors.round())
            is_usable = np.asarray(is_known[parts].all(axis=0))
            if not is_usable.any():
                break
            whole = factors[parts].round()
            if len(parts) > 1 and abs(factors[parts] - whole).max() < 0.1:
                sums = whole @ values[parts][:, is_usable]
                if abs(whole).max() <= _MOST_FACTOR:
                    named = dict(zip(parts.tolist(), map(int, whole), strict=True))
                    yield named, float(np.median(sums))
                if np.ptp(sums) < 1e-9 * scales[target]:
                    break
            if attempt < _ROUNDS - 1:
                left_out = scaled[:, ~_best_fitted(abs(weights @ scaled), is_usable)]
                weights = _fit(products, target, left_out)


def _median(values: Floats, if_empty: float) -> float:
    return float(np.sort(values)[len(values) // 2]) if len(values) else if_empty


def _best_fitted(errors: Floats, among: Bools) -> Bools:
    return among & (errors <= np.quantile(errors[among], 1 - _TRIMMED))


def _fit(products: Floats, target: int, left_out: Floats | None = None) -> Floats:
    """Weights, 1 for the target, whose sum is near 0: forward selection by Cholesky's method."""
    left_out = products[:, :0] if left_out is None else left_out

    def with_each(variable: int) -> Floats:
        return np.asarray(products[variable] - left_out @ left_out[variable])

    sizes = products.diagonal()
    left, shared = sizes - (left_out**2).sum(axis=1), with_each(target)
    chosen, factors = [len(products) - 1], np.zeros((_MOST_PARTS + 1, len(products)))
    for step, factor in enumerate(factors):
        new = chosen[step]
        factor[:] = (with_each(new) - factors[:, new] @ factors) / np.sqrt(left[new])
        left, shared = left - factor**2, shared - factor * factor[target]
        gains = np.where(left > 1e-10 * sizes, shared**2 / np.maximum(left, 1e-300), 0)
        gains[target] = 0
        is_done = left[target] < _NOTHING * sizes[target] or step == _MOST_PARTS
        if is_done or gains.max() <= _LEAST_GAIN * left[target]:
            break
        chosen.append(int(gains.argmax()))
    weights, used = np.zeros(len(products)), factors[: len(chosen)]
    weights[chosen], weights[target] = -np.linalg.solve(used[:, chosen], used[:, target]), 1
    return weights
