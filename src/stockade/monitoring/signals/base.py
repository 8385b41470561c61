"""What every signal offers to the monitor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.monitoring.watched_model import WatchedModel


@dataclass(frozen=True)
class AcceptedSamples:
    """The `rows` of a batch that the model accepts, which give the signal, and how strongly.

    Their `features` are in a form that `Signal.as_matrix` takes.
    """

    rows: Ints
    signals: Bools
    suspicion: Floats
    features: Any

    @classmethod
    def none(cls) -> "AcceptedSamples":
        return cls(np.empty(0, np.int64), np.empty(0, bool), np.empty(0), None)


class Signal(ABC):
    """Something suspicious about an accepted sample, which clean traffic seldom shows.

    `name` is stored in state files. `meaning` completes "how often..." in reports.
    """

    name: ClassVar[str]
    meaning: ClassVar[str]

    @classmethod
    @abstractmethod
    def prepare(cls, model: WatchedModel, reference: Any, seed: int) -> "tuple[Signal, Any] | None":
        """The signal and the reference samples that it has not learnt; None if it does not suit."""

    @abstractmethod
    def observe(self, samples: Any) -> AcceptedSamples:
        """Judge a batch of raw samples."""

    def as_matrix(self, features: Any) -> Any:
        """The features as numbers, whose means show what has moved."""
        return features

    @abstractmethod
    def feature_names(self) -> list[str] | None:
        """The names of that matrix's columns, if they have any."""
