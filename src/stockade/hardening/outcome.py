"""What hardening found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from stockade.evaluation.metrics import USUAL_FPR
from stockade.evaluation.result import AuditResult
from stockade.hardening.statistics import DetectionLoss, tricks_lost
from stockade.samples.summary import DataSummary
from stockade.threat.limits import exceeds

Measured = Literal["ours", "model", "copy", "clone"]
OVER_THE_LIMIT = "it loses too much detection"


@dataclass(frozen=True)
class Trial:
    """One candidate's trade-off, by cross-validation on the training data.

    Attributes
    ----------
    defence, settings : str, mapping
        Such as "bounded weights" and ``{"bound": 0.03}``.
    detection : float
        The share of malicious samples flagged without attack, at the false-positive rate worked at.
    loss : float
        How much less than the baseline it is expected to detect: the difference, plus `margin`.
    hardness, found_hardness : float
        What is certified, and what the evasions that were found cost. The truth lies between.
    margin : float
        An allowance for the luck of being chosen, and for what the baseline gains from more
        training data.
    padded : float or None
        The share of malicious samples that is certified detected under any padding. None where
        there is no text.
    attacked : int
        How many samples the figures of hardness and padding are from. With 0, they only say what
        holds without any attack.
    dropped : str or None
        Why it left the race before it had been attacked in every fold.
    """

    defence: str
    settings: Mapping[str, float | str]
    detection: float
    loss: float
    hardness: float
    found_hardness: float
    margin: float = 0.0
    padded: float | None = None
    attacked: int = 0
    dropped: str | None = None

    @property
    def was_attacked(self) -> bool:
        """Whether its hardness and `padded` were measured."""
        return bool(self.attacked or not self.dropped)

    def merit(self, budget: float) -> float:
        """What candidates are ranked by: `padded`, plus half of `hardness` over the budget."""
        return float(merit_of(self.hardness, self.padded, budget))


def merit_of(hardness: Any, padded: Any, budget: float) -> Any:
    """`Trial.merit`, of means or of each sample."""
    return (0.0 if padded is None else padded) + hardness / budget / 2


@dataclass(frozen=True, eq=False, repr=False)
class Hardened:
    """A hardened model, and the evidence for it.

    Attributes
    ----------
    model : fitted pipeline, or the model that was given
        It takes raw samples, and `predict` uses a threshold for `fpr`. Unless it is the one that
        was given, a `Monitor` of it needs no reference.
    before, after : AuditResult
        The baseline and `model`, on held-out samples.
    trials : tuple of Trial
        Every candidate, the baseline first.
    chosen : Trial
        The one that became `model`. It is the baseline if no other qualified and was harder. Only
        a cap on size that the baseline breaks can make it one that loses more than `max_loss`.
    max_loss, max_features : float, int or None
        The limits that were given.
    matched_loss, own_loss : DetectionLoss
        The held-out clean detection lost at equal false positives, and with each model at its own
        threshold. The second is None unless your model's own threshold set `fpr`.
    fpr : float
        The false-positive rate that hardening worked at.
    measured : {"ours", "model", "copy", "clone"}
        What `before` audits: our own baseline; your model; a copy of it that was trained without
        the held-out samples, since your model had learnt them; or your unfitted estimator, trained.
    obstacle : str or None
        Why these samples allow no fair comparison, and what to give instead.
    no_passages : str or None
        Why no passage model was tried on these texts, which leaves padding undefended.
    behind_users_code : bool
        Whether `trials` were measured on texts as your own code leaves them, so that what they
        certify holds only from there on.
    on_whole_table : str or None
        The model's rates on all the samples, where a few common rows make those held out untypical.
    got_softer : bool
        Whether held-out hardness fell by more than chance.
    worse_tricks, better_tricks : tuple of str
        The tricks under which held-out detection fell, or rose, by more than `max_loss` and chance.
    notes : tuple of str
        Defences that could not be tried, and why.
    held_out : samples
        Those that `model` was audited on, which can be the reference of a `Monitor`.
    malicious : label
        The class of `model` that is malicious.
    data : DataSummary or None
        Counts of all samples, for the report. Without it, the held-out ones are counted.
    """

    model: Any
    before: AuditResult
    after: AuditResult
    trials: tuple[Trial, ...]
    chosen: Trial
    max_loss: float
    matched_loss: DetectionLoss
    own_loss: DetectionLoss | None = None
    fpr: float = USUAL_FPR
    measured: Measured = "ours"
    max_features: int | None = None
    notes: tuple[str, ...] = ()
    data: DataSummary | None = None
    obstacle: str | None = None
    on_whole_table: str | None = None
    got_softer: bool = False
    no_passages: str | None = None
    behind_users_code: bool = False
    held_out: Any = None
    malicious: Any = None

    @property
    def worse_tricks(self) -> tuple[str, ...]:
        return tricks_lost(self.before.tricks, self.after.tricks, self.max_loss)

    @property
    def better_tricks(self) -> tuple[str, ...]:
        return tricks_lost(self.after.tricks, self.before.tricks, self.max_loss)

    @property
    def kept_baseline(self) -> bool:
        """Whether no defence was chosen, so that `model` is the baseline."""
        return self.chosen is self.trials[0]

    @property
    def helped(self) -> bool:
        """Whether held-out hardness is proven to have risen."""
        return not self.kept_baseline and bool(exceeds(*self.hardness[::-1]))

    @property
    def hardness(self) -> tuple[float, float]:
        """Held-out hardness: the most that it was before, and the least that it is after.

        For a baseline that was kept, both are what is certified.
        """
        least = self.after.certified_hardness
        return least if self.kept_baseline else self.before.hardness, least

    @property
    def gain(self) -> float | None:
        """How many times as great `hardness` became; None if it was 0."""
        before, after = self.hardness
        return after / before if before else None

    @property
    def loss(self) -> float:
        """The held-out clean detection lost: `own_loss` if there is one, else `matched_loss`."""
        return (self.own_loss or self.matched_loss).value

    @property
    def within_limit(self) -> bool:
        """Whether the held-out loss of clean detection is at most `max_loss`."""
        return not (exceeds(self.loss, self.max_loss) or self.lost_too_much)

    @property
    def lost_too_much(self) -> bool:
        """Whether a held-out loss is over the limit by more than chance."""
        losses = filter(None, (self.own_loss, self.matched_loss))
        return any(exceeds(loss.least, self.max_loss) for loss in losses)

    @property
    def is_worse(self) -> bool:
        """Whether the held-out samples speak against using `model` in place of the baseline."""
        lost_for_nothing = not (self.within_limit or self.helped or self.better_tricks)
        return self.lost_too_much or self.got_softer or lost_for_nothing or bool(self.worse_tricks)
