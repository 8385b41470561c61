"""Takes any container of samples apart, into a matrix of numbers and a text for each sample."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade.models.hidden import importance
from stockade.monitoring.clocks import clocks_in
from stockade.monitoring.records import check_lengths
from stockade.samples.containers import are_texts
from stockade.samples.foreign import as_pandas
from stockade.threat.containers.wrapping import container_of

_MOST_NUMBERS = 500
# A category or word in fewer samples than this could single one out, and says little anyway.
FEWEST = 3
_BINS = 16


@dataclass(frozen=True)
class ColumnKinds:
    """Which columns hold `numbers`, `categories` and `texts`, and how to read the first two.

    Attributes
    ----------
    names
        Of the numbers, and then of the categories.
    hashes, odds
        The common categories in order of their hash, and how much likelier each is to be flagged.
    low, high, edges
        For each of `names`, the range that values are cut to, and the edges of its bins.
    """

    numbers: Ints
    categories: Ints
    texts: Ints
    names: list[str]
    hashes: Ints
    odds: Floats
    low: Floats
    high: Floats
    edges: Floats

    def __post_init__(self) -> None:
        check_lengths(self.low, self.high, self.edges)

    @classmethod
    def of(cls, samples: Any, flagged: Bools) -> "ColumnKinds":
        table = container_of(samples)
        # A date or a clock says when a sample came, so it always differs from the reference.
        dates = [at for at, it in enumerate(table.dtypes) if getattr(it, "kind", "") == "M"]
        categories, texts = (np.array(sorted(it), np.int64) for it in (table.labels, table.texts))
        categories = np.setdiff1d(categories, dates).astype(np.int64)
        numbers = np.setdiff1d(np.arange(table.width), [*categories, *texts, *dates])
        numbers = np.setdiff1d(numbers, clocks_in(table.numbers))
        if len(numbers) > _MOST_NUMBERS:
            strengths = np.nan_to_num(importance(table.numbers[:, numbers], flagged))
            numbers = np.sort(numbers[np.argsort(-strengths, kind="stable")[:_MOST_NUMBERS]])
        names = [str(table.name(it)) for it in (*numbers, *categories)]
        hashes, which = np.unique(_hashed(samples, categories), return_inverse=True)
        is_flagged = np.repeat(flagged, len(categories))
        bad, good = (
            np.bincount(which.ravel()[it], None, len(hashes)) for it in (is_flagged, ~is_flagged)
        )
        is_common, none = bad + good >= FEWEST, np.empty(0)
        odds = log_odds(bad, good, flagged)[is_common]
        unscaled = cls(numbers, categories, texts, names, hashes[is_common], odds, none, none, none)
        return unscaled._with_ranges(unscaled._values(samples))

    @property
    def category_names(self) -> list[str]:
        return self.names[len(self.numbers) :]

    @property
    def bins(self) -> Floats:
        """The edges, as a matrix even if there are no columns."""
        return self.edges.reshape(len(self.names), _BINS - 1)

    def matrix(self, samples: Any) -> Floats:
        """A row for each sample. A gap or a rare category is at the `low` end."""
        return np.fmin(np.fmax(self._values(samples), self.low), self.high)

    def text(self, samples: Any) -> list[str]:
        if are_texts(samples):
            return [getattr(it, "text", it) for it in samples]
        rows = _cells(samples, self.texts).astype(object).fillna("").to_numpy().tolist()
        return ["\n".join(map(str, it)) for it in rows]

    def _values(self, samples: Any) -> Floats:
        if sparse.issparse(samples):
            values = sparse.csr_array(samples)[:, self.numbers].toarray()
        elif are_texts(samples):
            values = np.empty((len(samples), 0))
        elif isinstance(samples, np.ndarray) and samples.dtype.kind in "biuf":
            values = samples if samples.shape[1] == len(self.numbers) else samples[:, self.numbers]
        else:
            values = _cells(samples, self.numbers).to_numpy(float, na_value=np.nan)
        if len(self.categories):
            hashed = _hashed(samples, self.categories)
            at = self.hashes.searchsorted(hashed)
            is_known = np.append(self.hashes, 0)[at] == hashed
            values = np.hstack([values, np.where(is_known, np.append(self.odds, 0)[at], np.nan)])
        return np.ascontiguousarray(values, float)

    def _with_ranges(self, values: Floats) -> "ColumnKinds":
        shares = np.linspace(0, 1, _BINS + 1)
        quantiles = pd.DataFrame(values).quantile(shares).fillna(0).to_numpy(float).T
        spans = quantiles[:, -1] - quantiles[:, 0]
        spans = np.where(spans > 0, spans, 1)
        # Rounded, so that no edge is one sample's own value.
        steps = 10 ** np.floor(np.log10(spans[:, None]) - 3)
        rounded = np.round(quantiles / steps) * steps
        room = np.round(spans / steps[:, 0]) * steps[:, 0] / 2
        low, high = rounded[:, 0] - room, rounded[:, -1] + room
        return replace(self, low=low, high=high, edges=np.ascontiguousarray(rounded[:, 1:-1]))


def log_odds(in_flagged: Any, in_accepted: Any, flagged: Bools) -> Floats:
    """How much likelier each thing is in a flagged sample, from its counts in either kind."""
    shares = (flagged.sum() + 1) / (len(flagged) + 2), ((~flagged).sum() + 1) / (len(flagged) + 2)
    return np.asarray(np.log((in_flagged / shares[0] + 1) / (in_accepted / shares[1] + 1)))


def _cells(samples: Any, columns: Ints) -> pd.DataFrame:
    frame = samples if isinstance(samples, pd.DataFrame) else pd.DataFrame(as_pandas(samples))
    return frame if len(columns) == frame.shape[1] else frame.iloc[:, columns]


def _hashed(samples: Any, columns: Ints) -> Ints:
    """A number for each cell of these columns, which differs between columns."""
    if not len(columns):
        return np.empty((0, 0), np.int64)
    cells = _cells(samples, columns).to_numpy(object)
    codes, values = pd.factorize(cells.ravel(), use_na_sentinel=False)
    hashes = pd.util.hash_array(values.astype(str).astype(object), categorize=False)
    return np.asarray((hashes >> 2).astype(np.int64)[codes].reshape(cells.shape) + columns)
