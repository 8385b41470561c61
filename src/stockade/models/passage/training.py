"""Trains the weights of passages as a latent SVM."""

import numpy as np
from scipy.optimize import minimize_scalar

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.compiled import compiled
from stockade.models.passage.runs import best_run, best_runs

# Training starts from naive Bayes at this scale. Words that say nothing start a little under 0,
# which ends passages in long benign texts. A pair repeats much of what its words say.
_START, _NEUTRAL, _OF_PAIRS = 0.1, 0.8, 0.3
_STEP, _BIAS_STEP = 0.06, 0.1
# The threshold will lie among the few highest benign scores.
_BENIGN_WEIGHT = 3.0
# The share of a text's terms that each step hides, so that no few of them carry the score.
_DROPOUT = 0.2
# Weights are multiples of this, so sums are exact, and rounding cannot favour a padded text.
_GRAIN = 2.0**-30


def trained_weights(
    terms: Ints,
    starts: Ints,
    is_pair: Bools,
    is_malicious: Bools,
    of_texts: Floats,
    bound: float,
    passes: int,
    random: np.random.RandomState,
) -> tuple[Floats, float]:
    """Each term's mean weight over the later passes, and a bias that favours neither class.

    No pair weighs less than 0, so an attacker gains nothing by making new ones. `of_texts` are the
    texts' own weights, which are about 1.
    """
    bad, good = (
        (texts_with(terms, starts, it, len(is_pair)) + it.sum() / of_texts.sum()) / it.sum()
        for it in (of_texts * is_malicious, of_texts * ~is_malicious)
    )
    lowest, start = np.where(is_pair, 0.0, -bound), _START * np.where(is_pair, _OF_PAIRS, 1)
    state = np.append(np.clip(start * (np.log(bad / good) - _NEUTRAL), lowest, bound), -1.0)
    squares, signs, states = np.full(len(state), 0.3), np.where(is_malicious, 1.0, -1.0), []
    for _ in range(passes):
        # Each text reads this from a place of its own, which is quicker than a draw for each term.
        is_shown = random.random_sample(2 * len(state)) >= _DROPOUT
        steps = np.c_[random.permutation(len(signs)), random.randint(len(state), size=len(signs))]
        _one_pass(terms, starts, signs, of_texts, steps, is_shown, state, squares, lowest, bound)
        states.append(state[:-1].copy())
    weights = np.trunc(np.mean(states[passes // 2 :], axis=0) / _GRAIN) * _GRAIN
    sums, _ = best_runs(terms, starts, weights)
    bias = minimize_scalar(lambda it: of_texts @ np.maximum(1 - signs * (sums + it), 0) ** 2).x
    return weights, float(bias)


@compiled
def texts_with(terms: Ints, starts: Ints, of_texts: Floats, count: int) -> Floats:
    """For each of so many terms, the summed weights of the texts that have it."""
    texts, last_in = np.zeros(count), np.full(count, -1)
    for row in np.flatnonzero(of_texts):
        for term in terms[starts[row] : starts[row + 1]]:
            if term >= 0 and last_in[term] != row:
                texts[term], last_in[term] = texts[term] + of_texts[row], row
    return texts


@compiled
def _one_pass(
    numbers: Ints,
    starts: Ints,
    signs: Floats,
    of_texts: Floats,
    steps: Ints,
    is_shown: Bools,
    state: Floats,
    squares: Floats,
    lowest: Floats,
    bound: float,
) -> None:
    """For each text in turn, an AdaGrad step of the squared hinge on the words of its best run.

    `state` holds the weights and then the bias, and `squares` their summed squared gradients.
    """
    marks, stepped_for = np.zeros(len(state), np.int64), np.full(len(state), -1)
    for step in range(len(steps)):
        row, shift = steps[step, 0], steps[step, 1]
        words = numbers[starts[row] : starts[row + 1]].copy()
        for at in range(len(words)):
            words[at] = words[at] if is_shown[words[at] + shift] else -1
        total, start, end = best_run(words, state, marks)
        pull = of_texts[row] * signs[row] * max(1 - signs[row] * (total + state[-1]), 0.0)
        if pull == 0:
            continue
        pull *= _BENIGN_WEIGHT if pull < 0 else 1.0
        for word in words if start == end and pull > 0 else words[start:end]:
            if word >= 0 and stepped_for[word] != row:
                stepped_for[word] = row
                squares[word] += pull**2
                moved = state[word] + _STEP * pull / np.sqrt(squares[word])
                state[word] = min(max(moved, lowest[word]), bound)
        squares[-1] += pull**2
        state[-1] += _BIAS_STEP * pull / np.sqrt(squares[-1])
