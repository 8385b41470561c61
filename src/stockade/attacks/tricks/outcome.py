"""What one trick does to detection."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from stockade._util.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class TrickOutcome:
    """Detection when each malicious sample is rewritten by a trick, in its most harmful variant.

    Attributes
    ----------
    name : str
        Such as "padding", "spacing+padding" or "all".
    detection_rate : float
        The share of malicious samples that the model flagged under every variant tried. It is an
        estimate if they were tried on a draw.
    certified_rate : float
        The share that provably stays flagged under any variant; 0 where there is no proof.
    flagged, proven : ndarray of bool
        For each malicious sample: whether no variant was seen to pass, and whether none can.
    weights : ndarray
        How many flagged samples each one stands for: 1, or in a draw more, and 0 outside it.
    variants : dict
        How many samples each variant was the first to get through.
    queries : int
        How many samples the model was asked to score for this trick.
    refused : int
        How many of those it failed on.
    unanswered : ndarray of bool
        For each malicious sample: whether no variant passed, but the model failed on some.
    doubt : str or None
        Why every proof was dropped, if that happened.
    """

    name: str
    detection_rate: float
    certified_rate: float
    flagged: Bools = field(repr=False)
    proven: Bools = field(repr=False)
    weights: Floats = field(repr=False)
    variants: Mapping[str, int] = field(repr=False)
    queries: int = field(repr=False)
    refused: int = field(repr=False)
    unanswered: Bools = field(repr=False)
    doubt: str | None = field(repr=False)

    @property
    def unanswered_rate(self) -> float:
        """The share of malicious samples that count as lost only because the model failed."""
        return float(self.weights @ self.unanswered) / len(self.weights)

    @property
    def tried(self) -> int:
        """How many of the samples that are flagged without attack were examined."""
        return int(np.count_nonzero(self.weights))

    @property
    def is_estimate(self) -> bool:
        """Whether those were only a draw."""
        return bool((self.weights > 1).any())
