"""Describes samples of any kind by a row of numbers and a sketch."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints
from stockade.monitoring.profiles.columns import ColumnKinds
from stockade.monitoring.profiles.words import WordTable

if TYPE_CHECKING:
    from stockade.monitoring.profiles.scanning import Scan


class Description(NamedTuple):
    """Each sample's columns, then any text's styles and summaries; its sketch; and its words."""

    numbers: Floats
    sketches: Any
    scan: "Scan | None"


@dataclass(frozen=True)
class Profile:
    """The tables by which samples are described. There are `words` if the samples have text."""

    columns: ColumnKinds
    words: WordTable | None

    def describe(self, samples: Any) -> Description:
        from stockade.monitoring.profiles.scanning import CODES, add_columns

        numbers = own = self.columns.matrix(samples)
        sketches, scan = np.zeros((len(own), CODES), np.uint8), None
        if self.words:
            of_text, scan = self.describe_texts(self.columns.text(samples))
            numbers, sketches = np.hstack([own, of_text]), scan.sketches
        add_columns(sketches, own, self.columns.bins, self._keys)
        return Description(numbers, sketches, scan)

    def describe_texts(self, texts: list[str]) -> tuple[Floats, "Scan"]:
        """Their styles and summaries."""
        from stockade.monitoring.profiles.scanning import scanned

        assert self.words is not None
        scan = scanned(texts)
        return np.hstack([scan.styles, self.words.summaries(scan)]), scan

    def number_names(self) -> list[str]:
        from stockade.monitoring.profiles.scanning import STYLES, SUMMARIES

        return [*self.columns.names, *(f"({it})" for it in STYLES + SUMMARIES if self.words)]

    def traits(self, described: Description, rows: Ints) -> Any:
        """What a person could be told of these samples: their columns, styles and words."""
        if not (self.words and (scan := described.scan)):
            return described.numbers[rows]
        numbers = described.numbers[rows, : len(self.columns.names) + scan.styles.shape[1]]
        return sparse.hstack([sparse.csr_array(numbers), self.words.known_in(scan, rows)], "csr")

    def trait_names(self, words: Iterable[str]) -> list[str]:
        """A word that is not among these has an empty name."""
        from stockade.monitoring.profiles.scanning import STYLES

        if not self.words:
            return self.columns.names
        return [*self.columns.names, *(f"({it})" for it in STYLES), *self.words.names(words)]

    @cached_property
    def _keys(self) -> Ints:
        """A random number for each bin. They rest on the edges, so a sketch alone shows no bin."""
        edges = self.columns.bins
        seed = np.frombuffer(edges.sum(axis=1).tobytes(), np.uint32)
        random = np.random.default_rng(np.append(seed, np.uint32(0)))
        return random.integers(2**31, size=(len(edges), edges.shape[1] + 1))
