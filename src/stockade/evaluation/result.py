"""What an audit found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from stockade._util.arrays import Floats
from stockade.attacks.evasions import Evasions
from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.evaluation import curves
from stockade.evaluation.gate import GateResult
from stockade.evaluation.good_words.curves import GoodWordCurve
from stockade.evaluation.levers import Lever, levers
from stockade.evaluation.limited.attacker import LimitedKnowledge
from stockade.evaluation.metrics import Estimate
from stockade.evaluation.undeclared_rules import BrokenRules, UndeclaredRule
from stockade.threat.describe import ThreatSummary, summarise

ThresholdOrigin = Literal["model", "given", "training", "evaluation"]


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult:
    """One detector's security curve, and how it does without attack.

    Attributes
    ----------
    name : str
        What reports call the model.
    evasions : Evasions
        The cost and lower bound of each malicious sample, in order.
    malicious_label, benign_label : str
        The two classes.
    benign_count : int
        How many benign samples were examined.
    threshold : float
        Scores above it are malicious.
    threshold_origin : {"model", "given", "training", "evaluation"}
        The model's own decision; a threshold that the user gave; one chosen on training data; or
        one chosen on the very samples examined, to meet `fpr`.
    false_positives, clean_detection : Estimate
        The shares of benign and of malicious samples that are flagged without attack, each with
        a `value` and a 95% interval from `low` to `high`.
    fpr, detection_at_fpr : float, Estimate
        A false-positive rate (1% unless one was asked for), and detection at the threshold that
        would give it on these samples.
    auc10 : float
        The raw area under the ROC curve up to 10% false positives; at most 0.1.
    weight_evenness : float or None
        For a linear classifier: 1 if all weights are equally large, 0 if one holds everything.
    limited, perfect : LimitedKnowledge, AuditResult
        Under limited knowledge: every draw, of which `evasions` is the one of median hardness, and
        the audit with perfect knowledge. Otherwise None.
    good_words : tuple of GoodWordCurve
        One for each good-word attack that was run.
    tricks : dict of TrickOutcome
        By name, the `detection_rate` and `certified_rate` under each trick that rewrites a whole
        text, such as "padding". Empty if there is no text, or the tricks were turned off.
    verdicts : tuple of GateResult
        Whether the model passed each of the command's gates.
    on_whole_table : str or None
        Where the samples held out are not typical of a table, the rates on all of it.

    Examples
    --------
    >>> from stockade import audit
    >>> X, y = [[1, 1], [1, 0], [0, 0]], ["spam", "spam", "ham"]
    >>> result = audit(lambda X: X.sum(axis=1), X, y, threshold=0.5, budget=2)
    >>> result.evasions.cost, result.hardness, result.false_positive_rate
    (array([2., 1.]), 1.5, 0.0)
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
    caveats: tuple[str, ...]
    limited: LimitedKnowledge | None = None
    perfect: "AuditResult | None" = None
    good_words: tuple[GoodWordCurve, ...] = ()
    tricks: Mapping[str, TrickOutcome] = field(default_factory=dict)
    verdicts: tuple[GateResult, ...] = ()
    on_whole_table: str | None = None
    broken_rules: BrokenRules | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know before relying on the figures."""
        return self.caveats + (self.broken_rules.notes if self.broken_rules else ())

    @property
    def undeclared_rules(self) -> tuple[UndeclaredRule, ...]:
        """The rules between columns that nearly all rows obey and some evasions break.

        Each has its `rule`, how many evasions it is `broken_by`, and the `line` that declares it.
        """
        return self.broken_rules.rules if self.broken_rules else ()

    @cached_property
    def budgets(self) -> Any:
        """The costs at which the curve has its points, from 0 to the budget."""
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
    def draws(self) -> tuple[Evasions, ...]:
        """The evasions of each draw under limited knowledge; otherwise just `evasions`."""
        return self.limited.draws if self.limited else (self.evasions,)

    @property
    def detection_rates(self) -> Floats:
        """The detection rate at each budget, with a row for each of `draws`."""
        return np.array([curves.detection_rate(draw, self.budgets) for draw in self.draws])

    @property
    def hardness(self) -> float:
        """The mean cost of evasion, capped at the budget: the area under the curve."""
        return curves.hardness(self.evasions.cost, self.evasions.budget)

    @property
    def certified_hardness(self) -> float:
        """The mean lower bound, capped at the budget: what is proven of `hardness`."""
        return curves.hardness(self.evasions.lower_bound, self.evasions.budget)

    @property
    def median_cost(self) -> float:
        """The least cost at which half the malicious samples get through; `inf` if none does."""
        return _median(self.evasions.cost)

    @property
    def certified_median_cost(self) -> float:
        """The cost under which, provably, nobody gets half the malicious samples through."""
        return _median(self.evasions.lower_bound)

    @property
    def false_positive_rate(self) -> float:
        """The share of benign samples that are flagged."""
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
    def broken_already(self) -> list[dict[str, Any]]:
        """Each declared `rule` that samples break before any edit, their `count` and places."""
        broken = self.evasions.broken_already.items()
        return [{"rule": rule, "count": len(at), "samples": at.tolist()} for rule, at in broken]

    @cached_property
    def threat(self) -> ThreatSummary:
        """The threat model that was used, with what was inferred."""
        return summarise(self.evasions.space)


def _median(costs: Floats) -> float:
    return float(np.sort(costs)[(len(costs) - 1) // 2])
