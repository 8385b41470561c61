"""A pile-up under the threshold: an attacker who pays for changes stops once a sample passes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stockade.monitoring.reference import Reference, ScoredBatch
from stockade.monitoring.signals.base import Cut, Signal, Trials


@dataclass(frozen=True)
class PileUp(Signal):
    """For a model that gives scores. It learns nothing, so the whole reference sets its rate."""

    name = "pile-up"
    meaning = "scored just under the threshold"

    rate: Cut

    @classmethod
    def of(cls, reference: Reference) -> Self | None:
        scores = reference.scores[~reference.flagged]
        return cls(Cut.among(scores)) if len(np.unique(scores)) > 1 else None

    def observe(self, batch: ScoredBatch, memory: Any) -> Trials:
        scores = batch.scores[batch.accepted]
        return Trials.of(batch.accepted, self.rate.grades(scores), scores)
