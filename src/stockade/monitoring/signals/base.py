"""What every signal offers to the monitor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.monitoring.cusum import Cusum
from stockade.monitoring.moments import Moments
from stockade.monitoring.reference import Reference, ScoredBatch

# About these shares of clean traffic reach the grades of a cut. A rarer signal counts for more.
_SHARES = np.array([0.02, 0.002])


class Trials(NamedTuple):
    """The `rows` of a batch that count, the grade of the signal that each gives, and its strength.

    A signal `is_telling` where no innocent change in the traffic would explain it.
    """

    rows: Ints
    grades: Ints
    suspicion: Floats
    is_telling: Bools

    @classmethod
    def of(cls, rows: Ints, grades: Any, suspicion: Floats, is_telling: Any = False) -> "Trials":
        return cls(rows, grades.astype(np.int64), suspicion, (grades > 0) & is_telling)


@dataclass(frozen=True)
class CleanRate:
    """Of some clean `trials` that a signal had not learnt from, how many reached each grade."""

    trials: int
    signals: list[int]


@dataclass(frozen=True)
class Cut(CleanRate):
    """For each grade, the level of suspicion above which at most so many clean trials lay."""

    levels: Floats

    @classmethod
    def among(cls, suspicions: Floats, least: float = -np.inf) -> "Cut":
        """The share above a fixed rank has a known law, whatever the law of the suspicions."""
        above = (_SHARES * len(suspicions)).astype(np.int64)
        levels = np.sort(np.append(suspicions, least))[-1 - above]
        return cls(len(suspicions), above.tolist(), np.maximum(levels, least))

    def grades(self, suspicions: Floats) -> Ints:
        return self.levels.searchsorted(suspicions)


class Signal(ABC):
    """Something suspicious about a sample, which clean traffic seldom shows.

    One that is a dataclass of numbers and arrays goes into the models that `harden` makes.

    Attributes
    ----------
    name
        Stored in state files.
    meaning
        Completes "so many samples...".
    """

    name: ClassVar[str]
    meaning: ClassVar[str]
    rate: CleanRate

    @classmethod
    @abstractmethod
    def of(cls, reference: Reference) -> Self | None:
        """None if it does not suit the model or the reference."""

    @abstractmethod
    def observe(self, batch: ScoredBatch, memory: Any) -> Trials:
        """Judge a batch. It may write to its `memory`."""

    def cusum(self, risk: float, horizon: int) -> Cusum:
        """Its test. This one leaves room for trials that hang together, as in a campaign."""
        return Cusum.for_counts(self.rate.signals, self.rate.trials, risk, horizon)

    def first_memory(self) -> Any:
        """An array of bytes for what it must remember between batches."""
        return np.zeros(0, np.uint8)


class SignalWithFeatures(Signal):
    """One that shows what has moved by features of its own, whose `moments` are clean traffic's."""

    moments: Moments

    @abstractmethod
    def features(self, batch: ScoredBatch, rows: Ints) -> Any:
        """A matrix with a row for each of these samples."""

    @abstractmethod
    def feature_names(self) -> list[str] | None: ...
