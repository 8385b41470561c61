"""All that the report of an audit or a hardening shows."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from stockade.evaluation.gate import GateResult
from stockade.evaluation.performance import Performance
from stockade.evaluation.poisoning.curves import PoisoningCurve
from stockade.evaluation.result import AuditResult
from stockade.hardening.outcome import Hardened
from stockade.samples.summary import DataSummary


@dataclass(frozen=True)
class AuditReport:
    """Audits of one or more models on the same samples: all that a report shows.

    `names` says where each malicious sample came from, where that is known, and `positions` says
    so without identifying it. With `hardening`, the results are its audits before and after.
    `compares` says that the user named the models to train, and so wants their `performance` in
    the summary too.
    """

    data: DataSummary
    results: tuple[AuditResult, ...]
    names: list[str] | None = field(default=None, repr=False)
    seed: int | None = None
    hardening: Hardened | None = None
    poisoning: tuple[PoisoningCurve, ...] = ()
    performance: tuple[Performance, ...] = ()
    compares: bool = False
    positions: list[str] | None = field(default=None, repr=False)

    @property
    def verdicts(self) -> tuple[GateResult, ...]:
        """Each gate's verdict on each model."""
        return tuple(verdict for result in self.results for verdict in result.verdicts)

    @property
    def perfect(self) -> list[AuditResult]:
        """Each model's audit by an attacker who knows it."""
        return [result.perfect or result for result in self.results]

    @classmethod
    def of(cls, result: AuditResult) -> "AuditReport":
        """The report of one audit, which counts only the samples that it examined."""
        malicious, benign = len(result.evasions), result.benign_count
        return cls(DataSummary(malicious + benign, malicious, benign), (result,))

    def showing(self, samples: bool) -> "AuditReport":
        """The same report, whose outputs do or do not show the samples."""
        return replace(self, data=replace(self.data, shows_samples=samples))


def fields_of(result: AuditResult | Hardened) -> dict[str, Any]:
    """The arguments that make the same result as an instance of a subclass."""
    return {it.name: getattr(result, it.name) for it in fields(result)}
