"""Asks a model's column-wise transformers what they make of single values."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints, places
from stockade.detectors.pipeline.parts import transformed
from stockade.threat.edits import SET, Edits
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD

_PROBES_AT_ONCE = 2048


class ProbeRefusedError(Exception):
    """A transformer will not take a value that the threat model allows, so it cannot be mapped."""


@dataclass(frozen=True)
class FeatureProber:
    """Runs the steps on made-up samples. Columns do not interact, so each tries a value of all."""

    steps: tuple[Any, ...]
    space: Space

    def __call__(self, columns: Ints, values: Floats) -> Iterator[tuple[Ints, Ints, Any]]:
        """Yield in blocks: the queries answered, the row that answers each, and the features."""
        distinct, codes = np.unique(values, return_inverse=True)
        pairs, inverse = np.unique(columns * np.int64(len(distinct)) + codes, return_inverse=True)
        columns, values = pairs // len(distinct), distinct[pairs % len(distinct)]
        blocks, probes = np.divmod(places(columns), _PROBES_AT_ONCE)
        for block in range(blocks.max(initial=-1) + 1):
            mine = np.flatnonzero(blocks == block)
            mine = mine[np.argsort(probes[mine], kind="stable")]
            rows = np.zeros(probes[mine].max() + 1, np.int64)
            kinds = np.where(self.space.is_word(columns[mine]), ADD, SET)
            samples = self._samples(Edits(rows, probes[mine], columns[mine], values[mine], kinds))
            queries = np.flatnonzero(blocks[inverse] == block)
            try:
                with warnings.catch_warnings(action="ignore"):
                    features = transformed(self.steps, samples)
            except ValueError as error:
                raise ProbeRefusedError from error
            yield queries, probes[inverse[queries]], features

    def features(self, features: Ints, columns: Ints, values: Floats) -> Floats:
        """What each of these numeric features is when its column holds the value."""
        found = np.empty(len(features))
        for queries, rows, output in self(columns, values):
            output = sparse.csr_array(output) if sparse.issparse(output) else np.asarray(output)
            found[queries] = output[rows, features[queries]]
        return found

    def _samples(self, edits: Edits) -> Any:
        """The first sample with these cells set, and with texts of just these words."""
        space = self.space
        texts = {column: [""] * len(edits) for column in space.table.texts}
        present = edits.where((edits.kinds == ADD) & (edits.values > 0))
        for probe in np.unique(present.owners).tolist():
            for column, pieces in space.pieces(None, present.changes(probe)):
                texts[column][probe] = pieces[-1][1]
        return space.table.rebuild(edits.on_cells, texts)
