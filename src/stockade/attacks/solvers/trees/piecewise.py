"""Where the splits on bins and splines change sides, in the values of their raw columns."""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade.attacks.solvers.trees.splits import Splits
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.feature_prober import FeatureProber
from stockade.detectors.pipeline.turns import turns_of
from stockade.detectors.rounding import first_above


@dataclass(frozen=True)
class PiecewiseSplits:
    """The splits on features that rise and fall. Each may change sides once in every piece.

    `turns` has, for each of the splits `which`, the raw values at which its pieces begin.
    """

    splits: Splits
    features: FeatureMap
    which: Ints
    turns: list[Floats]

    @classmethod
    def among(
        cls, splits: Splits, feature_map: FeatureMap, probe: FeatureProber
    ) -> "PiecewiseSplits":
        features = feature_map.take(splits.feature)
        is_asked = (features.dependence == Dependence.OTHER) & ~splits.is_categorical
        # A spline may pass through a value that the library takes for missing.
        is_asked &= features.is_binned | (not splits.blanks)
        located = turns_of(features.take(is_asked), probe)
        # Far out, a spline that goes on would overflow.
        is_asked &= np.array([it in located and it.has_flat_ends for it in features.pieces], bool)
        which = np.flatnonzero(is_asked)
        return cls(splits, features, which, [located[it] for it in features.pieces[which]])

    def cuts(self, low: Floats, high: Floats) -> tuple[Ints, Floats]:
        """Splits, and the values from which they may go another way, within each one's range."""
        if not self.turns:
            return self.which, low[:0]
        owner, place = spread(np.array([len(it) for it in self.turns], np.int64))
        split, turns = self.which[owner], np.hstack([[], *self.turns])
        inner = np.flatnonzero((place > 0) & ~self.features.is_binned[split])
        bent, start = split[inner], np.maximum(turns[inner - 1], low[split[inner]])
        end = np.minimum(np.nextafter(turns[inner], -np.inf), high[bent])
        bent, start, end = (it[start < end] for it in (bent, start, end))
        starts_left = self.splits.go_left(bent, start)
        crosses = starts_left != self.splits.go_left(bent, end)
        bent, start, end, starts_left = (it[crosses] for it in (bent, start, end, starts_left))

        def has_crossed(at: Ints, values: Floats) -> Bools:
            return np.asarray(self.splits.go_left(bent[at], values) != starts_left[at])

        crossings = first_above(has_crossed, start, end, np.zeros(len(bent), bool), ())
        split, cuts = np.append(split, bent), np.append(turns, crossings)
        is_in_range = (low[split] < cuts) & (cuts <= high[split])
        return split[is_in_range], cuts[is_in_range]
