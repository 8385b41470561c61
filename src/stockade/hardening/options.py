"""The options of hardening, checked once."""

from dataclasses import dataclass
from numbers import Integral, Real

from stockade._util.errors import InputError
from stockade._util.options import check_given, check_options
from stockade.threat.model import ThreatModel


@dataclass(frozen=True)
class HardeningOptions:
    """The options of `harden`, which describes each."""

    threat: ThreatModel
    max_loss: float = 0.01
    max_features: int | None = None
    budget: float = 50
    effort: float = 1.0
    seed: int = 0
    hide: float | None = None
    fpr: float | None = None
    # Features that an attacker has probed. If there are any, those are the ones to hide.
    exposed: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if not (isinstance(self.max_loss, Real) and 0 <= self.max_loss <= 1):
            raise InputError(
                "the largest loss (--max-loss, max_loss) must be from 0 to 1, such as 0.01 for "
                f"one point of detection, not {self.max_loss!r}"
            )
        check_given(fpr=self.fpr)
        check_options(effort=self.effort)
        if self.hide is not None and not (isinstance(self.hide, Real) and 0 < self.hide < 1):
            raise InputError(f"the share to hide must be above 0 and under 1, not {self.hide!r}")
        size = self.max_features
        if size is not None and not (isinstance(size, Integral) and size >= 1):
            raise InputError(
                f"the size (--max-features, max_features) must be 1 or more, not {size!r}"
            )
        if not (isinstance(self.budget, Real) and 0 < self.budget < float("inf")):
            raise InputError(f"to harden, the budget must be above 0, not {self.budget!r}")
