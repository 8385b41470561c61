"""What an audit found."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.evasions import Evasions
from stockade.evaluation import curves
from stockade.evaluation.gate import GateResult
from stockade.evaluation.good_words.curves import GoodWordCurve
from stockade.evaluation.levers import Lever, levers
from stockade.evaluation.limited.attacker import LimitedKnowledge
from stockade.evaluation.metrics import Estimate
from stockade.threat.describe import ThreatSummary, summarise

if TYPE_CHECKING:
    from stockade.evaluation.performance import Performance
    from stockade.evaluation.poisoning.curves import PoisoningCurve
    from stockade.hardening.outcome import Hardened

ThresholdOrigin = Literal["model", "given", "training", "evaluation"]


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult:
    """One detector's security curve, and how it does without attack.

    Attributes
    ----------
    evasions : Evasions
        For the malicious samples, in order.
    threshold_origin : {"model", "given", "training", "evaluation"}
        The model's own decision; a threshold that the user gave; one chosen on training data; or
        one chosen on the very samples examined, to meet `fpr`.
    false_positives, clean_detection : Estimate
        At that threshold.
    fpr, detection_at_fpr
        A false-positive rate (1% unless one was asked for), and detection at the threshold that
        would give it on these samples.
    auc10 : float
        The raw area under the ROC curve up to 10% false positives; at most 0.1.
    weight_evenness : float or None
        For a linear classifier.
    notes : tuple of str
        What to know before relying on the figures.
    limited, perfect
        Under limited knowledge: every draw, of which `evasions` is the one of median hardness, and
        the audit with perfect knowledge. Otherwise None.
    good_words : tuple of GoodWordCurve
        One for each good-word attack that was run.
    verdict : Verdict or None
        Of the command's gate, if it has one.
    on_whole_table : str or None
        Where the samples held out are not typical of a table, the rates on all of it.
    """

    name: str
    evasions: Evasions
    malicious_label: str
    benign_label: str
    benign_count: int
    threshold: float
    threshold_origin: ThresholdOrigin
    false_positives: Estimate
    clean_detection: Estimate
    fpr: float
    detection_at_fpr: Estimate
    auc10: float
    weight_evenness: float | None
    notes: tuple[str, ...]
    limited: LimitedKnowledge | None = None
    perfect: "AuditResult | None" = None
    good_words: tuple[GoodWordCurve, ...] = ()
    verdict: GateResult | None = None
    on_whole_table: str | None = None

    @cached_property
    def budgets(self) -> Any:
        return self.evasions.space.budgets(self.evasions.budget)

    @property
    def detection_rate(self) -> Floats:
        """At each budget, the share of malicious samples for which we found no evasion."""
        return curves.detection_rate(self.evasions, self.budgets)

    @property
    def certified_rate(self) -> Floats:
        """At each budget, the share of malicious samples that provably have no evasion."""
        return curves.certified_rate(self.evasions, self.budgets)

    @property
    def detection_rates(self) -> Floats:
        """The detection rate of each draw under limited knowledge, as rows; else the only one."""
        draws = self.limited.draws if self.limited else [self.evasions]
        return np.array([curves.detection_rate(draw, self.budgets) for draw in draws])

    @property
    def hardness(self) -> float:
        """The mean cost of evasion, capped at the budget: the area under the curve."""
        return curves.hardness(self.evasions.cost, self.evasions.budget)

    @property
    def certified_hardness(self) -> float:
        return curves.hardness(self.evasions.lower_bound, self.evasions.budget)

    @property
    def median_cost(self) -> float:
        """The least cost at which half the malicious samples get through; `inf` if none does."""
        return _median(self.evasions.cost)

    @property
    def certified_median_cost(self) -> float:
        """It is proven that no lower cost gets half the malicious samples through."""
        return _median(self.evasions.lower_bound)

    @property
    def false_positive_rate(self) -> float:
        return self.false_positives.value

    @property
    def unknown(self) -> int:
        """How many samples were neither evaded nor proven safe."""
        return int((self.evasions.status == "unknown").sum())

    @cached_property
    def levers(self) -> list[Lever]:
        """The words or columns that evasions lean on most."""
        return levers(self.evasions)

    @cached_property
    def threat(self) -> ThreatSummary:
        """The threat model that was used, with what was inferred."""
        return summarise(self.evasions.space)

    def plot(self, ax: Any = None) -> Any:
        """Draw the security curve on matplotlib axes, and return them."""
        from stockade.report.plots import plot_curves

        return plot_curves([self], ax)

    def to_html(self, path: str | PathLike[str], show_samples: bool = False) -> None:
        """Write a self-contained report. Only with `show_samples` does it quote the samples."""
        from stockade.report.files import write_html

        write_html(AuditReport.of(self).showing(show_samples), path)

    def to_json(self, path: str | PathLike[str], show_samples: bool = False) -> None:
        """Write every figure as JSON. `show_samples` is as for `to_html`."""
        from stockade.report.files import write_json

        write_json(AuditReport.of(self).showing(show_samples), path)

    def __repr__(self) -> str:
        from stockade.report.text import brief

        return brief(AuditReport.of(self))

    def _repr_html_(self) -> str:
        from stockade.report.html import notebook_html

        return notebook_html(AuditReport.of(self))


def _median(costs: Floats) -> float:
    return float(np.quantile(costs, 0.5, method="lower"))


@dataclass(frozen=True)
class DataSummary:
    """Counts of all that was read, before any split.

    `samples` includes the unlabelled and unreadable. `trained_on` is 0 for the user's own model.
    `shows_samples` says that the user asked for the samples' names and content in the outputs.
    """

    samples: int
    malicious: int
    benign: int
    unlabelled: int = 0
    unreadable: int = 0
    trained_on: int = 0
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    shows_samples: bool = False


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
    hardening: "Hardened | None" = None
    poisoning: "tuple[PoisoningCurve, ...]" = ()
    performance: "tuple[Performance, ...]" = ()
    compares: bool = False
    positions: list[str] | None = field(default=None, repr=False)

    @property
    def verdicts(self) -> tuple[GateResult, ...]:
        return tuple(result.verdict for result in self.results if result.verdict)

    @classmethod
    def of(cls, result: AuditResult) -> "AuditReport":
        malicious, benign = len(result.evasions), result.benign_count
        return cls(DataSummary(malicious + benign, malicious, benign), (result,))

    def showing(self, samples: bool) -> "AuditReport":
        """The same study, whose outputs do or do not show the samples."""
        return replace(self, data=replace(self.data, shows_samples=samples))
