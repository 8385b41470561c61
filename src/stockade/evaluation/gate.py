"""A pass or fail for continuous integration."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from stockade._util.arrays import Bools
from stockade._util.errors import InputError
from stockade.attacks.cheapest import search_if_refuted, solved
from stockade.attacks.evasions import Evasions
from stockade.attacks.problem import Problem
from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.evaluation.curves import cautious_rate, certified_rate, detection_rate
from stockade.threat.limits import exceeds
from stockade.threat.tricks import label_of, trick_names

_COLUMNS_NAMED = 5


@dataclass(frozen=True)
class Gate:
    """At least a share `rate` must still be detected after changes that cost `cost`.

    That must be proven, unless the gate `accepts_uncertified`. A range that was only seen in the
    data holds no attacker back, so the gate takes it as open.
    """

    rate: float
    cost: float
    accepts_uncertified: bool = False

    def check(
        self, name: str, problem: Problem, evasions: Evasions, limited: Evasions | None = None
    ) -> "GateResult":
        """Judge one model.

        `evasions` are those of perfect knowledge, whose proofs hold for a `limited` attacker too.
        """
        if limited is None or not self.accepts_uncertified:
            verdict = self._of_perfect_knowledge(name, problem, evasions)
            if limited is None:
                return verdict
            aside = f"our attack with limited knowledge left {self._found(limited):.1%} detected"
            return replace(verdict, reason=f"with perfect knowledge, {verdict.reason}; {aside}")
        passed, reason = self._by_evasions(limited)
        certified = passed and self._of_perfect_knowledge(name, problem, evasions).certified
        standing = "; not certified" if passed else ""
        standing = f"; certified{evasions.on_covered_words}" if certified else standing
        ranges = " within the ranges seen" if _ranges_to_open(problem).any() else ""
        aside = f"with perfect knowledge, {self._found(evasions):.1%} is detected{ranges}"
        return GateResult(
            name, passed, certified, f"with limited knowledge, {reason}{standing}; {aside}"
        )

    def _of_perfect_knowledge(self, name: str, problem: Problem, seen: Evasions) -> "GateResult":
        if exceeds(self.rate, self._found(seen)):
            return GateResult(name, False, False, self._by_evasions(seen)[1])
        undeclared, evasions = _ranges_to_open(problem), seen
        is_proven_within = not exceeds(self.rate, float(certified_rate(seen, self.cost)))
        if undeclared.any() and (is_proven_within or self.accepts_uncertified):
            evasions = _with_open_ranges(problem, seen, undeclared)
        if exceeds(self.rate, found := self._found(evasions)):
            passed = np.isin(np.arange(len(undeclared)), evasions.beyond_the_data.columns)
            reason = (
                f"{self._measured(seen)} within the ranges seen, but {found:.1%} beyond them, "
                f"under {_required(self.rate)}; if an attacker cannot go there, "
                f"{_advice_to_declare(seen, passed if passed.any() else undeclared)}"
            )
            return GateResult(name, False, False, reason)

        proven, measured = float(certified_rate(evasions, self.cost)), self._measured(evasions)
        if not exceeds(self.rate, proven):
            basis = f"{proven:.1%} is proven{evasions.on_covered_words}"
            return GateResult(name, True, True, f"{measured}; certified, since {basis}")
        would_pass, reason = self._by_evasions(evasions)
        if self.accepts_uncertified:
            unproven = f"; not certified, since only {proven:.1%} is proven" if would_pass else ""
            return GateResult(name, would_pass, False, reason + unproven)
        if is_proven_within:
            cure = (
                f"the proof holds within the ranges seen, so {_advice_to_declare(seen, undeclared)}"
            )
        else:
            cure = evasions.obstacle or "the proofs stop just short of that cost"
        cure += "; --accept-uncertified would pass on the evasions found" if would_pass else ""
        required = _required(self.rate)
        reason = f"{measured}, but only {proven:.1%} is proven, under {required}; {cure}"
        return GateResult(name, False, False, reason)

    def _by_evasions(self, evasions: Evasions) -> tuple[bool, str]:
        """Whether the evasions found leave enough detected, and the figures."""
        measured, cautious = self._measured(evasions), float(cautious_rate(evasions, self.cost))
        if exceeds(self.rate, self._found(evasions)):
            return False, f"{measured}, under {_required(self.rate)}"
        if exceeds(self.rate, cautious):
            return False, (
                f"{measured}, but counting unknown samples (no evasion found, no safety proven) "
                f"as evaded leaves {cautious:.1%}, under {_required(self.rate)}"
            )
        return True, measured

    def _found(self, evasions: Evasions) -> float:
        return float(detection_rate(evasions, self.cost))

    def _measured(self, evasions: Evasions) -> str:
        return f"{self._found(evasions):.1%} detected at cost {self.cost:g}"


@dataclass(frozen=True)
class TrickGate:
    """At least a share `rate` must still be detected under a trick.

    That must be proven, unless the gate `accepts_uncertified`.
    """

    rate: float
    trick: str
    accepts_uncertified: bool = False

    def require_among(self, tried: Collection[str]) -> None:
        """Refuse a gate on a trick that was not tried, since it could only pass in error."""
        if self.trick not in tried:
            raise InputError(
                f"--fail-under asks about {self.trick}, which does not apply here: tricks need a "
                "text that the threat model lets change, and hidden_html needs --filter"
                + (f"; choose from {', '.join(tried)}" if tried else "")
            )

    def check(self, name: str, outcome: TrickOutcome) -> "GateResult":
        """Judge one model."""
        found, proven = outcome.detection_rate, outcome.certified_rate
        about = "about " if outcome.is_estimate else ""
        measured = f"{about}{found:.1%} detected with {label_of(self.trick)}"
        if not exceeds(self.rate, proven):
            reason = f"{measured}; certified, since {proven:.1%} is proven"
            return GateResult(name, True, True, reason)
        if exceeds(self.rate, found):
            return GateResult(name, False, False, f"{measured}, under {_required(self.rate)}")
        if self.accepts_uncertified:
            reason = f"{measured}; not certified, since only {proven:.1%} is proven"
            return GateResult(name, True, False, reason)
        reason = (
            f"{measured}, but only {proven:.1%} is proven, under {_required(self.rate)}; "
            "--accept-uncertified would go by the variants tried"
        )
        return GateResult(name, False, False, reason)


def parse_gate(text: str, budget: float, accepts_uncertified: bool = False) -> Gate | TrickGate:
    """Read a `--fail-under` such as `0.8@5`, `80%@5` or `0.8@padding`."""
    share, _, against = map(str.strip, text.partition("@"))
    rate, cost = _number(share.removesuffix("%")) / (100 if "%" in share else 1), _number(against)
    if not (0 <= rate <= 1 and (cost >= 0 or against in trick_names())):
        raise InputError(
            "--fail-under takes a detection rate from 0 to 1 and a cost, as in 0.8@5, or a trick "
            f"({', '.join(trick_names())}), not {text!r}"
        )
    if math.isnan(cost):
        return TrickGate(rate, against, accepts_uncertified)
    if exceeds(cost, budget):
        raise InputError(f"--fail-under asks about cost {cost:g}; raise --budget ({budget:g})")
    return Gate(rate, cost, accepts_uncertified)


@dataclass(frozen=True)
class GateResult:
    """Whether a model passed the gate, whether by a proof, and the figures in one sentence."""

    model: str
    passed: bool
    certified: bool
    reason: str


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _required(rate: float) -> str:
    return f"the required {rate * 100:g}%"


def _ranges_to_open(problem: Problem) -> Bools:
    """The columns that the model reads and whose range was only seen, but for those of 0 and 1."""
    limits, feature_map = problem.space.limits, problem.feature_map
    is_read = (
        True if feature_map is None else np.isin(np.arange(len(limits.low)), feature_map.source)
    )
    return np.asarray(limits.has_seen_range & ~limits.is_binary & is_read)


def _with_open_ranges(problem: Problem, seen: Evasions, columns: Bools) -> Evasions:
    """Attack again with the ranges of these columns open. The evasions `seen` still count."""
    verifier = solved(problem := problem.with_open_ranges(columns))
    verifier.submit(seen.edits.changing(), "within the ranges seen")
    verifier.void(seen.doubt)
    search_if_refuted(problem, verifier)
    return Evasions.of(problem, verifier)


def _advice_to_declare(evasions: Evasions, columns: Bools) -> str:
    first = np.flatnonzero(columns)[:_COLUMNS_NAMED]
    names = ", ".join(repr(evasions.space.table.name(column)) for column in first)
    rest = f" and {more:,} more" if (more := columns.sum() - len(first)) else ""
    return f"declare low and high for {names}{rest} in the threat file"
