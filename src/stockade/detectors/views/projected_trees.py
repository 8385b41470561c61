"""Trees behind a projection, whose every feature is a sum of one effect for each column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.detectors.detector import Detector
from stockade.detectors.forest import Forest, Tree
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.parts import transformed
from stockade.detectors.pipeline.projections import folded, holds_projection
from stockade.detectors.views.additive import AdditiveView
from stockade.detectors.views.linear import LinearHead
from stockade.threat.edits import Edits
from stockade.threat.space import Space


@dataclass(frozen=True)
class ProjectedTrees:
    """The `nodes` of a forest, whose features are places among the `components`.

    Those are the features `used` of the ones that the `steps` make.
    """

    forest: Forest
    nodes: Tree
    components: list[AdditiveView]
    steps: tuple[Any, ...]
    used: Ints

    @classmethod
    def of(cls, detector: Detector, space: Space) -> "ProjectedTrees | None":
        """None unless only scalers and selectors stand between the projection and the trees."""
        forest, steps = detector.forest, detector.parts.steps
        if forest is None or space.lexicons or not any(map(holds_projection, steps)):
            return None
        nodes, reading = forest.nodes[0], forest.conversion
        first = transformed(steps, space.samples(Edits.none(np.zeros(1, np.int64))))
        if nodes.categories or reading.has_codes or reading.blank is not None:
            return None
        if hasattr(first, "tocsr") or not len(used := np.unique(nodes.feature[nodes.left >= 0])):
            return None
        sums = [folded(steps, 1.0 * (np.arange(first.shape[1]) == it), 0.0) for it in used]
        before = sums[0][0]
        feature_map = PipelineAnalysis(before, space.table.width).on(space.table).feature_map
        if feature_map is None or len(feature_map) != len(sums[0][1]):
            return None
        components = [AdditiveView(LinearHead(*it[1:]), feature_map, before, space) for it in sums]
        nodes = replace(nodes, feature=np.searchsorted(used, nodes.feature))
        return cls(forest, nodes, components, steps, used)

    def features(self, values: Any) -> tuple[Floats, Floats]:
        """The components of each row of a sparse matrix, and the magnitude of their terms."""
        features, sizes = np.stack([it.margins(values) for it in self.components], axis=2)
        return features, sizes

    def as_seen(self, samples: Any) -> Floats:
        """The components as the pipeline itself works them out, and as the trees round them."""
        features = transformed(self.steps, samples)
        reading = self.forest.conversion.suited_to(features)
        return reading.rounded(reading.numbers(features)[:, self.used])

    def effects(self, columns: Ints, values: Floats) -> Floats:
        """What each column adds to the components when it holds the value."""
        return np.column_stack([it.effect(columns, values) for it in self.components])

    def slopes(self, columns: Ints) -> Floats:
        return np.column_stack([it.slope[columns] for it in self.components])
