"""A linear classifier behind column-wise transformers, as a sum of one effect for each column."""

from typing import Any

import numpy as np
from scipy import sparse

from stockade.arrays import Floats, Ints, places
from stockade.detectors.anatomy import transformed
from stockade.detectors.linear import LinearHead
from stockade.detectors.wiring import Shape, Wiring
from stockade.threat.edits import Edits
from stockade.threat.space import Space

_PROBES_AT_ONCE = 2048
# This near a cut, only the model's own arithmetic can tell which side a value is on.
NEAR_CUT = 1e-6


class AdditiveView:
    """The margin as `bias` plus each column's `effect`.

    `shape` is that of a column's effect. Where it is affine, `slope` is its rise for each unit;
    where it is a step, `slope` is its rise at `cut`.
    """

    def __init__(self, head: LinearHead, wiring: Wiring, steps: tuple[Any, ...], space: Space):
        self._steps, self._space = steps, space
        self.bias = head.bias
        self._weights = sparse.csr_array(
            (head.weights, (np.arange(len(wiring)), wiring.source)), (len(wiring), space.width)
        )
        self.slope: Floats = wiring.scale @ self._weights
        self._offset: Floats = wiring.offset @ self._weights

        varying = wiring.take((wiring.shape > Shape.STEP) | (wiring.scale != 0))
        self.shape = np.full(space.width, Shape.AFFINE)
        np.maximum.at(self.shape, varying.source, varying.shape)
        several = np.bincount(varying.source, minlength=space.width) > 1
        self.shape[several & (self.shape > Shape.AFFINE)] = Shape.OTHER
        # A label's number means nothing to the model.
        self.shape[list(space.table.labels)] = Shape.OTHER
        self.cut = np.zeros(space.width)
        self.cut[varying.source] = varying.cut

    def effect(self, columns: Ints, values: Floats) -> Floats:
        """What each column adds to the margin when it holds the value."""
        shape, cut = self.shape[columns], self.cut[columns]
        is_step = shape == Shape.STEP
        effects = self._offset[columns] + self.slope[columns] * np.where(
            is_step, values > cut, values
        )
        near_cut = is_step & (np.abs(values - cut) <= NEAR_CUT * np.maximum(np.abs(cut), 1))
        unsure = (shape > Shape.STEP) | np.isnan(values) | near_cut
        if unsure.any():
            effects[unsure] = self._measured(columns[unsure], values[unsure])
        return effects

    def margins(self, values: Any) -> tuple[Floats, Floats]:
        """The margin of each row of a sparse matrix, and the magnitude of the terms in it."""
        cells = values.tocoo()
        # Some columns cannot hold 0 at all, so ask about it only where a row has it.
        zeros = np.flatnonzero(np.bincount(cells.col, minlength=values.shape[1]) < values.shape[0])
        at_zero = np.zeros(values.shape[1])
        at_zero[zeros] = self.effect(zeros, np.zeros(len(zeros)))
        effects = self.effect(cells.col, cells.data)
        margins = np.bincount(cells.row, effects - at_zero[cells.col], values.shape[0])
        sizes = np.bincount(cells.row, np.abs(effects), values.shape[0])
        constant = abs(self.bias) + np.abs(at_zero).sum() + np.abs(self._offset).sum()
        return self.bias + at_zero.sum() + margins, constant + sizes

    def _measured(self, columns: Ints, values: Floats) -> Floats:
        """Ask the transformers. Columns do not interact, so one probe asks about all of them."""
        distinct, codes = np.unique(values, return_inverse=True)
        pairs, inverse = np.unique(columns * np.int64(len(distinct)) + codes, return_inverse=True)
        columns, values = pairs // len(distinct), distinct[pairs % len(distinct)]
        blocks, probes = np.divmod(places(columns), _PROBES_AT_ONCE)
        effects = np.empty(len(pairs))
        for block in range(blocks.max() + 1):
            mine = np.flatnonzero(blocks == block)
            mine = mine[np.argsort(probes[mine], kind="stable")]
            rows = np.zeros(probes[mine].max() + 1, np.int64)
            features = transformed(
                self._steps, self._probes(Edits(rows, probes[mine], columns[mine], values[mine]))
            )
            by_column = sparse.csr_array(features, dtype=float) @ self._weights
            effects[mine] = by_column[probes[mine], columns[mine]]
        return effects[inverse]

    def _probes(self, edits: Edits) -> Any:
        """The first sample with these cells set, and with texts of just these words."""
        space = self._space
        word = space.is_word(edits.columns)
        texts = {column: [""] * len(edits) for column in space.table.texts}
        present = edits.where(word & (edits.values > 0))
        for probe in range(len(edits)):
            for column, pieces in space.pieces(None, present.changes(probe)):
                texts[column][probe] = pieces[-1][1]
        return space.table.rebuild(edits.where(~word), texts)
