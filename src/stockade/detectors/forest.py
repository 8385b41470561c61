"""Decision trees of any library, as flat arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.samples.containers import is_frame
from stockade.samples.foreign import as_pandas

LEAF = -1


@dataclass(frozen=True)
class Tree:
    """A decision tree, with one entry for each node in every array. The root is node 0.

    A value goes left if it is at most `threshold` or, where the node has `categories`, among them.
    """

    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    missing_left: Bools
    value: Floats
    categories: Mapping[int, Ints] = field(default_factory=dict)

    def scaled(self, factor: float) -> "Tree":
        return self if factor == 1 else replace(self, value=self.value * factor)


class NamelessCategories(Protocol):
    """Categories that a model can recognise but not list."""

    def __len__(self) -> int: ...

    def places(self, values: Sequence[Any]) -> Ints:
        """Each value's place among them, or -1."""


@dataclass(frozen=True)
class InputConversion:
    """How a library turns features into the numbers that its trees compare.

    Attributes
    ----------
    single
        It rounds them to single precision.
    tiny
        It takes anything this small for 0.
    blank, absent_is_missing
        It takes this value, or an absent sparse entry, as missing.
    sparse_gaps_go_right
        In a sparse matrix it does not look for NaN, which is under no threshold.
    blanks_categories
        The `blank` is missing also where a split lists categories.
    single_unless_double
        It rounds an array to single precision unless that has double.
    codes
        By position, features that it replaces with their place among these categories.
    frame_codes
        The same, for a frame's columns of category type, by position or else in order. A column
        that is not covered is read by its own codes.
    refuses_others
        A category that `frame_codes` lacks is an error, or is taken for one that it has.
    hashed
        As `codes`, for categories that it knows only by their hash.
    names
        The columns that it picks from a frame by name, in the order in which the trees number them.
    """

    single: bool = False
    tiny: float = 0.0
    blank: float | None = None
    absent_is_missing: bool = False
    sparse_gaps_go_right: bool = False
    blanks_categories: bool = True
    single_unless_double: bool = False
    codes: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    frame_codes: Mapping[int, Sequence[Any]] | Sequence[Sequence[Any]] = ()
    refuses_others: bool = False
    hashed: Mapping[int, NamelessCategories] = field(default_factory=dict)
    names: tuple[str, ...] = ()

    @property
    def has_codes(self) -> bool:
        return bool(self.codes or self.hashed)

    def check_order(self, features: Any) -> None:
        """Refuse a frame that the library would rearrange, since we go by position."""
        given = tuple(map(str, as_pandas(features).columns)) if is_frame(features) else ()
        if set(self.names) <= set(given) and given[: len(self.names)] != self.names:
            raise InputError(
                "the columns are not in the order that the model was trained on; "
                "pass X[model.feature_names_]"
            )

    def categories_in(self, features: Any) -> dict[int, Sequence[Any]]:
        """By position, the categories whose places stand for these features' values."""
        if not isinstance(features := as_pandas(features), pd.DataFrame):
            return dict(self.codes) | dict.fromkeys(self.hashed, ())
        typed = np.flatnonzero(features.dtypes == "category").tolist()
        stored = self.frame_codes
        stored = stored if isinstance(stored, Mapping) else dict(zip(typed, stored, strict=False))
        own = {at: features.dtypes.iloc[at].categories.tolist() for at in typed}
        listed = {at: stored.get(at, own[at]) for at in typed} | dict(self.codes)
        return listed | dict.fromkeys(self.hashed, ())

    def suited_to(self, features: Any) -> "InputConversion":
        """With the precision that features of this type get."""
        is_double = is_frame(features) or features.dtype == np.float64
        return replace(self, single=True) if self.single_unless_double and not is_double else self

    def numbers(self, features: Any) -> Any:
        """The features as a matrix of floats, with categories replaced by their codes."""
        if sparse.issparse(features) and self.hashed:
            features = features.toarray()
        if sparse.issparse(features):
            return sparse.csr_array(features, dtype=float)
        if not is_frame(features) and not self.has_codes:
            return np.asarray(features, dtype=float)
        frame = pd.DataFrame(as_pandas(features)).copy(deep=False)
        for at, known in self.categories_in(frame).items():
            column = frame.iloc[:, at].astype(object)
            if at in self.hashed:
                cells, values = pd.factorize(column, use_na_sentinel=False)
                codes = self.hashed[at].places(values.tolist())[cells]
            else:
                codes = pd.Index(known).get_indexer(column)
            frame.isetitem(at, np.where(codes < 0, np.nan, codes))
        return frame.to_numpy(float, na_value=np.nan)

    def edge(self, thresholds: Floats) -> Floats:
        """The values around which `rounded` ones pass these thresholds."""
        if not self.single:
            return thresholds
        with np.errstate(over="ignore"):
            nearest = thresholds.astype(np.float32)
            beyond = np.where(nearest > thresholds, -np.inf, np.inf).astype(np.float32)
            return np.asarray((nearest.astype(float) + np.nextafter(nearest, beyond)) / 2)

    def rounded(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            values = values.astype(np.float32).astype(float) if self.single else values
        return np.where(np.abs(values) <= self.tiny, 0.0, values)


@dataclass(frozen=True)
class Forest:
    """Trees whose margin is `bias` plus one leaf of each: log-odds, or else a probability.

    It `has_true_ties` if the library's sums do not round, so that it treats all ties alike.
    A `link` takes the place of the logistic function: it turns the second class's margin into that
    class's score, and never falls.
    """

    trees: Sequence[Tree]
    bias: float
    is_log_odds: bool
    conversion: InputConversion
    has_true_ties: bool = False
    link: Callable[[Floats], Floats] | None = None

    def turned(self) -> "Forest":
        """The same margin for the other class."""
        bias = -self.bias if self.is_log_odds else 1 - self.bias
        return replace(self, trees=[tree.scaled(-1) for tree in self.trees], bias=bias)

    @cached_property
    def size(self) -> float:
        """The most that the magnitudes of the bias and the leaves add up to."""
        nodes, roots = self.nodes
        leaves = np.maximum.reduceat(np.abs(nodes.value) * (nodes.left < 0), roots)
        return float(leaves.sum()) + abs(self.bias)

    @cached_property
    def nodes(self) -> tuple[Tree, Ints]:
        """All trees in one set of arrays, and where each one's root is."""
        trees = self.trees
        roots = np.cumsum([0, *(len(tree.left) for tree in trees[:-1])])
        shifts = np.repeat(roots, [len(tree.left) for tree in trees])
        left, right, feature, threshold, missing_left, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("left", "right", "feature", "threshold", "missing_left", "value")
        )
        categories = {
            int(root + node): members
            for tree, root in zip(trees, roots, strict=True)
            for node, members in tree.categories.items()
        }
        left, right = (np.where(left < 0, LEAF, side + shifts) for side in (left, right))
        feature, missing_left = feature.astype(np.int64), missing_left.astype(bool)
        return Tree(left, right, feature, threshold, missing_left, value, categories), roots


def set_bits(words: Any) -> Ints:
    """The members of a set that is stored as 32-bit words."""
    as_bytes = np.asarray(words, dtype="<u4").view(np.uint8)
    return np.flatnonzero(np.unpackbits(as_bytes, bitorder="little"))
