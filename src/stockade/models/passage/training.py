"""Trains the weights of passages as a latent SVM."""

from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.compiled import compiled
from stockade.models.passage.runs import best_run

_STEP, _BIAS_STEP = 0.3, 0.1
# Weights are multiples of this, so sums are exact, and rounding cannot favour a padded text.
_GRAIN = 2.0**-24


def trained_weights(
    numbers: Ints,
    starts: Ints,
    presence: Any,
    is_malicious: Bools,
    bound: float,
    passes: int,
    random: np.random.RandomState,
) -> tuple[Floats, float]:
    """The weights and the bias. `presence` says which words each text has."""
    bad, good = ((it @ presence + 0.5) / (it.sum() + 1) for it in (is_malicious, ~is_malicious))
    weights = np.clip(np.log(bad / good) * bound / 4, -bound, bound)
    state = np.append(weights, -1.0)
    squares = np.ones(len(state))
    signs = np.where(is_malicious, 1.0, -1.0)
    for _ in range(passes):
        _one_pass(numbers, starts, signs, random.permutation(len(signs)), state, squares, bound)
    return np.trunc(state[:-1] / _GRAIN) * _GRAIN, float(state[-1])


@compiled
def _one_pass(
    numbers: Ints,
    starts: Ints,
    signs: Floats,
    order: Ints,
    state: Floats,
    squares: Floats,
    bound: float,
) -> None:
    """For each text in turn, an AdaGrad step of the squared hinge on the words of its best run."""
    marks = np.zeros(len(state), np.int64)
    for row in order:
        words = numbers[starts[row] : starts[row + 1]]
        total, start, end = best_run(words, state, marks)
        shortfall = 1 - signs[row] * (total + state[-1])
        if shortfall <= 0:
            continue
        run = words if start == end and signs[row] > 0 else words[start:end]
        for word in np.unique(run[run >= 0]):
            squares[word] += shortfall**2
            moved = state[word] + _STEP * bound * signs[row] * shortfall / np.sqrt(squares[word])
            state[word] = min(max(moved, -bound), bound)
        squares[-1] += shortfall**2
        state[-1] += _BIAS_STEP * signs[row] * shortfall / np.sqrt(squares[-1])
