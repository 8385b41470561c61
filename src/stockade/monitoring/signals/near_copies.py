"""Probing: near copies that get different verdicts. Those of an honest campaign get the same."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stockade.monitoring.reference import Reference, ScoredBatch
from stockade.monitoring.signals.base import Cut, Signal, Trials

_MOST_RECENT = 128
# A sample is the partner of so many others at most, or one stray in a campaign would be an alarm.
_PARTNERS = 2
# Samples that share fewer of their codes than this are no near copies, however rare that is.
_NEAR = 0.5


@dataclass(frozen=True)
class NearCopies(Signal):
    """Holds each sample against the sketches of so many `recent` ones of the other verdict."""

    name = "probing"
    meaning = "were near copies of recent ones that got the other verdict"

    recent: int
    rate: Cut

    @classmethod
    def of(cls, reference: Reference) -> Self | None:
        from stockade.monitoring.signals.sketches import likeness, new_memory

        flagged, sketches = reference.flagged, reference.batch.described.sketches
        if not flagged.any():
            return None
        # Round the reference twice, so that each sample has as many before it as in a long stream.
        recent = min(_MOST_RECENT, int(flagged.sum()), int((~flagged).sum()))
        order = np.tile(np.random.default_rng(reference.seed).permutation(len(flagged)), 2)
        found = likeness(sketches[order], flagged[order], new_memory(recent), np.inf, _PARTNERS)
        return cls(recent, Cut.among(found[len(flagged) :], _NEAR))

    def observe(self, batch: ScoredBatch, memory: Any) -> Trials:
        from stockade.monitoring.signals.sketches import likeness

        sketches, level = batch.described.sketches, self.rate.levels[0]
        found = likeness(sketches, batch.flagged, memory, level, _PARTNERS)
        return Trials.of(np.arange(len(found)), self.rate.grades(found), found)

    def first_memory(self) -> Any:
        from stockade.monitoring.signals.sketches import new_memory

        return new_memory(self.recent)
