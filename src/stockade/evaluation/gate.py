"""A pass or fail for continuous integration."""

import math
from dataclasses import dataclass

from stockade.attacks.evasions import Evasions
from stockade.errors import InputError
from stockade.evaluation.curves import cautious_rate, certified_rate, detection_rate
from stockade.threat.limits import exceeds


@dataclass(frozen=True)
class Gate:
    """At least a share `rate` must still be detected after changes that cost `cost`."""

    rate: float
    cost: float

    @classmethod
    def parse(cls, text: str, budget: float) -> "Gate":
        share, _, spent = text.partition("@")
        try:
            rate = float(share.strip().removesuffix("%")) / (100 if "%" in share else 1)
            cost = float(spent)
        except ValueError:
            rate = cost = math.nan
        if not (0 <= rate <= 1 and cost >= 0):
            raise InputError(
                f"--fail-under takes a detection rate from 0 to 1 and a cost, as in 0.8@5, "
                f"not {text!r}"
            )
        if exceeds(cost, budget):
            raise InputError(f"--fail-under asks about cost {cost:g}; raise --budget ({budget:g})")
        return cls(rate, cost)

    def check(self, name: str, evasions: Evasions) -> "Verdict":
        found, cautious, proven = (
            float(rate(evasions, self.cost))
            for rate in (detection_rate, cautious_rate, certified_rate)
        )
        measured = f"{found:.1%} detected at cost {self.cost:g}"
        required = f"the required {self.rate * 100:g}%"
        if exceeds(self.rate, found):
            return Verdict(name, False, False, f"{measured}, under {required}")
        if exceeds(self.rate, cautious):
            return Verdict(
                name,
                False,
                False,
                f"{measured}, but counting unknown samples (no evasion found, no safety proven) "
                f"as evaded leaves {cautious:.1%}, under {required}",
            )
        if exceeds(self.rate, proven):
            reason = f"{measured}; not certified, since only {proven:.1%} is proven"
            return Verdict(name, True, False, reason)
        return Verdict(name, True, True, f"{measured}; certified, since {proven:.1%} is proven")


@dataclass(frozen=True)
class Verdict:
    model: str
    passed: bool
    certified: bool
    reason: str
