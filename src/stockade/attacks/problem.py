"""What every attack is given."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import FeatureMap
from stockade.detectors.pipeline.feature_prober import FeatureProber
from stockade.detectors.pipeline.monotonicity import with_monotonicity_checked
from stockade.detectors.views.linear import feature_steps
from stockade.threat.containers.containers import MailList, container_of
from stockade.threat.edits import Edits
from stockade.threat.space import Space

# Told the candidates that a budget bought, it says which of them got through.
Judge = Callable[[Edits, float], Bools]


@dataclass(frozen=True)
class Problem:
    """Samples to get past a detector.

    Attributes
    ----------
    scores, flagged
        The detector's answers for every sample of the space, unchanged.
    targets
        The malicious samples. The others show what limits to infer and what benign looks like.
    effort
        Multiplies every limit on counted work.
    share
        The part that these targets get of any work that all samples share.
    """

    detector: Detector
    trace: PipelineAnalysis
    space: Space
    scores: Floats
    flagged: Bools
    targets: Ints
    budget: float
    effort: float
    seed: int
    share: float = 1.0

    def __post_init__(self) -> None:
        for name, value in (("budget", self.budget), ("effort", self.effort)):
            if not (isinstance(value, Real) and 0 <= value < math.inf):
                raise InputError(f"the {name} must be a finite number, 0 or more, not {value!r}")

    @property
    def budgets(self) -> Any:
        return self.space.budgets(self.budget)

    @property
    def flagged_targets(self) -> Ints:
        return self.targets[self.flagged[self.targets]]

    @cached_property
    def wiring(self) -> FeatureMap | None:
        """The trace's wiring, as far as it holds for all that the attacker can reach."""
        probe = FeatureProber(feature_steps(self.detector), self.space)
        return self.trace.feature_map and with_monotonicity_checked(self.trace.feature_map, probe)

    def counting_afresh(self) -> "Problem":
        """For a task that reports its own queries."""
        detector = copy(self.detector)
        detector.queries = 0
        return replace(self, detector=detector)

    def decoded(self) -> "Problem":
        """With raw messages as their texts, for a surrogate to read. Edits mean the same."""
        table = self.space.table
        if not isinstance(table, MailList):
            return self
        return replace(self, space=replace(self.space, table=container_of(table.texts[0])))

    def against(self, detector: Detector, targets: Ints | None = None) -> "Problem":
        """The same samples and threat, for another model. It scores them only given `targets`."""
        trace = PipelineAnalysis(
            feature_steps(detector), self.space.table.width, self.space.lexicons
        )
        other = replace(self, detector=detector, trace=trace)
        if targets is None:
            return other
        scores, flagged = detector.judge(self.space.table.raw)
        return replace(other, scores=scores, flagged=flagged, targets=targets)


Descend = Callable[[Problem, Ints, Floats, Judge], bool]
