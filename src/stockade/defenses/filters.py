"""Scores for `SelectKBest`, to cut wide data down before anything is trained."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.evaluation.labelling import Labels
from stockade.models.base import two_classes
from stockade.samples.labels import malicious_or_all_but
from stockade.samples.weights import checked_weights
from stockade.threat.containers.wrapping import container_of
from stockade.threat.model import ThreatModel
from stockade.threat.reach import Reach, limits_on

_QUANTILES = np.arange(16) / 16
_SHARES_OF_LARGEST = (0, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75)


def information_gain(X: Any, y: Any, sample_weight: Any = None) -> Floats:
    """What each column tells of the class, in bits.

    For a binary column that is the mutual information. Any other is first cut in two, at the best
    of several places.

    Parameters
    ----------
    X : array, sparse matrix or data frame
        Numbers, dates or categories, with or without gaps. Categories are put in the order of
        their share of one class before they are cut.
    y : array-like
        Labels of two classes.
    sample_weight : array-like, optional
        How much each sample counts.

    Returns
    -------
    ndarray of shape (n_features,)

    Examples
    --------
    >>> information_gain([[1, 1], [1, 0], [0, 1], [0, 0]], ["spam", "spam", "ham", "ham"])
    array([1., 0.])
    """
    y = np.asarray(y)
    in_class = y == two_classes(y, None)[1]
    weights = checked_weights(sample_weight, len(y))
    gains = [_gain(above, in_class, weights) for above in _cuts(_matrix(X, in_class))]
    return np.asarray(np.max(gains, axis=0))


def security_score(
    X: Any,
    y: Any,
    threat: ThreatModel | None = None,
    malicious: Any = None,
    budget: float = 50,
    *,
    benign: Any = None,
) -> Floats:
    """Information gain, times what it costs to look benign in that column. No attack is run.

    The cost is that of moving from the malicious mean to the benign one. It is the whole budget
    where the threat model forbids that direction. For a category it is the price of a change,
    times the share of malicious samples that would need one.

    Parameters
    ----------
    X : array, sparse matrix or data frame
        As for `information_gain`.
    y : array-like
        The labels.
    threat : ThreatModel, optional
        On the columns of `X`. For `SelectKBest`, bind it with `functools.partial`.
    malicious : label, optional
        By default the label that is plainly malicious, or else the second class.
    budget : float
        The largest cost that counts.
    benign : label or list of labels, optional
        In place of `malicious`: every other class is malicious, however many there are.

    Returns
    -------
    ndarray of shape (n_features,)

    Examples
    --------
    >>> X, y = [[1, 0], [1, 0], [0, 1], [0, 1]], [1, 1, 0, 0]
    >>> security_score(X, y, ThreatModel(direction="up"), budget=10)
    array([10.,  1.])
    """
    y, malicious = np.asarray(y), malicious_or_all_but(malicious, benign)
    if benign is not None:
        y, malicious = Labels.of(y, len(y), malicious).is_malicious, True
    is_malicious = y == two_classes(y, malicious)[1]
    gains, limits = information_gain(X, y), limits_on(X, threat)
    costs = cost_to_imitate(X, is_malicious, Reach.on(X, threat), budget)
    for column, codes in _categories(X).items():
        shares = pd.crosstab(codes, is_malicious, normalize="columns").to_numpy()
        changing = np.abs(np.diff(shares)).sum() / 2
        costs[column] = (
            min(changing * limits.cost[column], budget) if limits.movable[column] else budget
        )
    return gains * costs


def cost_to_imitate(X: Any, is_malicious: Bools, reach: Reach, budget: float) -> Floats:
    """For each column, what it costs to move the malicious mean to the benign one."""
    X = _matrix(X, is_malicious)
    benign, malicious = (_means(X[rows]) for rows in (~is_malicious, is_malicious))
    per_cost = np.where(benign > malicious, reach.rise, reach.fall)
    costs = np.full(X.shape[1], float(budget))
    np.divide(np.abs(benign - malicious), per_cost, out=costs, where=per_cost > 0)
    return np.minimum(costs, budget)


def _matrix(X: Any, in_class: Bools) -> Any:
    """The samples as numbers. A category becomes its share of samples that are `in_class`."""
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=float)
    if _is_plain(X):
        return np.asarray(X, dtype=float)
    numbers = container_of(X).numbers.toarray()
    for column, codes in _categories(X).items():
        numbers[:, column] = (np.bincount(codes, in_class) / np.bincount(codes))[codes]
    return numbers


def _categories(X: Any) -> dict[int, Ints]:
    """For each column of categories, a code for each sample. A gap is a category too."""
    if sparse.issparse(X) or _is_plain(X):
        return {}
    table = container_of(X)
    if table.texts:
        raise InputError("free text has no score; make its words columns with a CountVectorizer")
    columns = {column: table.numbers[:, [column]].toarray().ravel() for column in table.labels}
    return {column: pd.factorize(it, use_na_sentinel=False)[0] for column, it in columns.items()}


def _is_plain(X: Any) -> bool:
    return np.asarray(X).dtype.kind in "biuf"


def _means(X: Any) -> Floats:
    means: Floats = X.mean(axis=0) if sparse.issparse(X) else np.nanmean(X, axis=0)
    return np.nan_to_num(means)


def _cuts(X: Any) -> Iterator[Any]:
    """For each place to cut, which cells lie on one side."""
    if not sparse.issparse(X):
        yield from (cut < X for cut in np.nanquantile(X, _QUANTILES, axis=0, method="lower"))
        return
    largest = abs(X).max(axis=0).toarray().ravel()[X.indices]
    is_binary = (X.data == largest).all()
    cuts = [X.data > share * largest for share in _SHARES_OF_LARGEST[: 1 if is_binary else None]]
    for side in [*cuts, X.data < 0]:
        yield sparse.csr_array((side, X.indices, X.indptr), X.shape)


def _gain(above: Any, in_class: Bools, weights: Floats) -> Floats:
    counts = np.array([in_class, ~in_class]) * weights
    one_side, totals = np.asarray(counts @ above), counts.sum(axis=1, keepdims=True)
    joint = np.array([one_side, np.maximum(totals - one_side, 0)]) / totals.sum()
    entropies = entr(totals / totals.sum()).sum() + entr(joint.sum(axis=1)).sum(axis=0)
    return np.asarray(np.maximum(entropies - entr(joint).sum(axis=(0, 1)), 0) / np.log(2))
