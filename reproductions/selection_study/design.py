"""The settings of a study, and the samples of one repeat."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from stockade import ThreatModel
from stockade._util.arrays import Bools

ORDINARY, ADVERSARIAL = "ordinary", "adversarial"
KNOWLEDGE = ("perfect", "limited")
FPR = 0.01
# The paper's hardness has no cap, but a mean needs one where a sample cannot evade at all.
HARDNESS_CAP = 50


@dataclass(frozen=True)
class Design:
    """Accuracy and hardness are measured at `sizes`, and curves at `curve_sizes` among them.

    `name` starts the names of the files. `repeats` is the paper's number.
    """

    name: str
    estimator: Any
    direction: str
    security_weight: float
    threat: ThreatModel
    sizes: tuple[int, ...]
    curve_sizes: tuple[int, ...]
    budget: int
    repeats: int
    feature_unit: str
    cost_unit: str

    @property
    def security_weights(self) -> dict[str, float]:
        return {ORDINARY: 0, ADVERSARIAL: self.security_weight}


class Samples(NamedTuple):
    X: Any
    is_malicious: Bools

    def rows(self, rows: Any) -> "Samples":
        return Samples(self.X[rows], self.is_malicious[rows])

    def columns(self, columns: Any) -> "Samples":
        return Samples(self.X[:, columns], self.is_malicious)
