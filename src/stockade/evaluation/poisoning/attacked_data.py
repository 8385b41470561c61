"""Training and test sets in which some samples were manipulated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stockade._util.arrays import Bools, Ints
from stockade._util.errors import InputError
from stockade._util.formatting import quoted, quoted_list
from stockade._util.interrupts import interruptible
from stockade.evaluation.labelling import Labels
from stockade.samples.containers import as_container, count_of, stacked, take_rows
from stockade.samples.splits import folds

_QUARTERS = 4


@dataclass(frozen=True, eq=False)
class AttackedSet:
    """A training or test set from `draw_under_attack`, in shuffled order.

    Attributes
    ----------
    X : array, sparse matrix, data frame or list of texts
        The samples, in the kind of container that was given.
    y : ndarray
        Their labels.
    manipulated : ndarray of bool
        Whether the attack made each sample.
    rows : ndarray of int
        The row of the original data that each came from.

    Examples
    --------
    >>> import stockade
    >>> X, y = [[number] for number in range(8)], ["ham"] * 4 + ["spam"] * 4
    >>> _, test = stockade.draw_under_attack(X, y, lambda rows, label: -rows, test={"spam": 1})
    >>> test.y[test.manipulated].tolist(), bool(test.X[test.manipulated, 0] < 0)
    (['spam'], True)
    """

    X: Any
    y: NDArray[Any]
    manipulated: Bools
    rows: Ints


@dataclass(frozen=True)
class Forgery:
    """Samples that the attacker made from some rows, and the label that they get."""

    rows: Ints
    samples: Any
    label: Any


@interruptible()
def draw_under_attack(
    X: Any,
    y: Any,
    attack: Callable[[Any, Any], Any],
    train: Mapping[Any, float] | None = None,
    test: Mapping[Any, float] | None = None,
    random_state: int | None = 0,
) -> tuple[AttackedSet, AttackedSet]:
    """Split data into a training and a test set, and let an attack manipulate part of each.

    Manipulated test data is evasion, and manipulated training data is poisoning. In symbols, both
    sets are drawn from p(y) p(a | y) p(x | y, a), where a is "manipulated". A quarter of each class
    goes to the test set, so both keep the data's p(y). Copies of a sample stay on one side.

    Parameters
    ----------
    X : array, sparse matrix, data frame or list of texts
        Samples of both classes.
    y : array-like
        Their labels.
    attack : function
        p(x | y, a): `attack(samples, label)` returns one manipulated sample for each that it gets.
    train, test : mapping, optional
        p(a | y): for each label, the share of its samples to manipulate. 0 where left out.
    random_state : int or None
        Fixes the split, and which samples are manipulated.

    Returns
    -------
    train, test : AttackedSet
        The samples of each set, their labels, and which were manipulated.

    Examples
    --------
    >>> import stockade
    >>> X = [f"{word} {number}" for word in ("pills", "notes") for number in range(8)]
    >>> def add_word(texts, label):
    ...     return [f"{text} agenda" for text in texts]
    >>> train, test = stockade.draw_under_attack(
    ...     X, ["spam"] * 8 + ["ham"] * 8, add_word, train={"spam": 0.5}, test={"spam": 1}
    ... )
    >>> train.y[train.manipulated].tolist(), sum("agenda" in text for text in test.X)
    (['spam', 'spam', 'spam'], 2)
    """
    X, y = as_container(X), np.asarray(y).ravel()
    # Either class will do as the malicious one: the two are drawn alike.
    labels = Labels.of(y, count_of(X), y[0] if len(y) else None)
    random, known = np.random.default_rng(random_state), [labels.malicious, labels.benign]

    def drawn(rows: Ints, shares: Mapping[Any, float]) -> AttackedSet:
        forgeries = []
        for label, share in shares.items():
            if label not in known:
                raise InputError(
                    f"a share is for {quoted(label)}; the labels are {quoted_list(known)}"
                )
            if not 0 <= share <= 1:
                raise InputError(f"the share for {quoted(label)} must be from 0 to 1, not {share}")
            members = rows[y[rows] == label]
            if len(chosen := random.permutation(members)[: round(share * len(members))]):
                forgeries.append(Forgery(chosen, attack(take_rows(X, chosen), label), label))
                rows = np.setdiff1d(rows, chosen)
        return shuffled_together(X, y, rows, forgeries, random)

    seen, held_out = split_rows(X, labels.is_malicious, int(random.integers(2**31)))
    return drawn(seen, train or {}), drawn(held_out, test or {})


def split_rows(X: Any, is_malicious: Bools, seed: int) -> tuple[Ints, Ints]:
    """Training rows, and a quarter of each class for testing."""
    return folds(X, is_malicious, seed, _QUARTERS)[-1]


def shuffled_together(
    X: Any, y: NDArray[Any], clean: Ints, forgeries: Sequence[Forgery], random: np.random.Generator
) -> AttackedSet:
    """The clean rows and the forged samples, shuffled."""
    parts = [take_rows(X, clean), *(as_container(it.samples) for it in forgeries)]
    for forgery, part in zip(forgeries, parts[1:], strict=True):
        if count_of(part) != len(forgery.rows):
            raise InputError(
                f"the attack made {count_of(part)} samples from {len(forgery.rows)}; "
                "it must return one for each"
            )
    rows = np.concatenate([clean, *(it.rows for it in forgeries)])
    labels = np.concatenate([y[clean], *(np.full(len(it.rows), it.label) for it in forgeries)])
    order = random.permutation(len(rows))
    return AttackedSet(
        take_rows(stacked(*parts), order), labels[order], order >= len(clean), rows[order]
    )
