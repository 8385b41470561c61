"""Messages as bags of instances. An instance is a linear map of word features, and stays sparse.

Every kind of bags has `owners`, each instance's bag in rising order; `margins`, each instance's
product with the weights; and `gradient`, that in the weights from that in the margins.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints

INSTANCE_NAMES = {
    "H": ("first half", "second half"),
    "T": ("spammy and neutral words", "hammy and neutral words"),
    "P": ("projection on the spam prototype", "projection on the ham prototype"),
    "S": ("message less the spam prototype", "message less the ham prototype"),
}


@dataclass(frozen=True)
class ListedBags:
    """Bags whose instances are the rows of a matrix."""

    features: Any
    owners: Ints

    def margins(self, weights: Floats) -> Floats:
        return np.asarray(self.features @ weights)

    def gradient(self, slopes: Floats) -> Floats:
        return np.asarray(slopes @ self.features)


def halves(words: Any) -> tuple[Any, Any]:
    """The two halves of a message's words. The first gets the odd one."""
    middle = (len(words) + 1) // 2
    return words[:middle], words[middle:]


@dataclass(frozen=True)
class Split:
    """Split T, P or S. Each makes two instances of a message, both affine in its features.

    `prototypes` are the mean spam and the mean ham. `masks` are the words of split T's instances.
    """

    kind: str
    prototypes: Floats
    masks: Any

    def maps(self, weights: Floats) -> tuple[Floats, Floats]:
        """For each instance, the weights that it puts on the message's features, and an offset."""
        if self.kind == "T":
            return self.masks * weights, np.zeros(2)
        if self.kind == "P":
            return self._axes * (self._axes @ weights)[:, None], np.zeros(2)
        return np.array([weights, weights]), -self.prototypes @ weights

    def gradient(self, of_maps: Floats, of_offsets: Floats) -> Floats:
        if self.kind == "T":
            return np.asarray((self.masks * of_maps).sum(axis=0))
        if self.kind == "P":
            return np.asarray((self._axes * of_maps).sum(axis=1) @ self._axes)
        return np.asarray(of_maps.sum(axis=0) - of_offsets @ self.prototypes)

    @property
    def _axes(self) -> Floats:
        lengths = np.linalg.norm(self.prototypes, axis=1, keepdims=True)
        return np.asarray(self.prototypes / np.where(lengths > 0, lengths, 1))


class WordKindBags:
    """The same instances as `SplitBags` gives for split T, at half the work for each product.

    Each message has three rows: its spammy, its hammy and its neutral words.
    """

    def __init__(self, features: Any, masks: Any) -> None:
        cells, count = sparse.coo_array(features), features.shape[0]
        kinds = np.where(masks.all(axis=0), 2, masks[1]).astype(cells.row.dtype)
        rows = kinds[cells.col] * count + cells.row
        self._parts = sparse.csr_array((cells.data, (rows, cells.col)), (3 * count, len(kinds)))
        self.owners = np.repeat(np.arange(count), 2)

    def margins(self, weights: Floats) -> Floats:
        parts = (self._parts @ weights).reshape(3, -1)
        return np.asarray((parts[:2] + parts[2]).T.ravel())

    def gradient(self, slopes: Floats) -> Floats:
        first, second = slopes.reshape(-1, 2).T
        return np.asarray(np.concatenate([first, second, first + second]) @ self._parts)


@dataclass(frozen=True)
class SplitBags:
    """The two instances that a split makes of each row."""

    features: Any
    split: Split

    @property
    def owners(self) -> Ints:
        return np.repeat(np.arange(self.features.shape[0]), 2)

    def margins(self, weights: Floats) -> Floats:
        maps, offsets = self.split.maps(weights)
        return np.asarray(self.features @ maps.T + offsets).ravel()

    def gradient(self, slopes: Floats) -> Floats:
        by_instance = slopes.reshape(-1, 2).T
        return self.split.gradient(by_instance @ self.features, by_instance.sum(axis=1))


Bags = ListedBags | WordKindBags | SplitBags
