"""What hardening found."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

from stockade.evaluation import curves
from stockade.evaluation.result import AuditResult, DataSummary, Study
from stockade.threat.limits import exceeds


@dataclass(frozen=True)
class Trial:
    """One candidate's trade-off, by cross-validation on the training data.

    Attributes
    ----------
    defence, settings
        Such as "bounded weights" and ``{"bound": 0.03}``.
    detection
        Of clean samples, at 1% false positives.
    loss
        How much less that is than the baseline's.
    hardness
        An `unknown` sample counts as its lower bound.
    """

    defence: str
    settings: Mapping[str, float | str]
    detection: float
    loss: float
    hardness: float


@dataclass(frozen=True, eq=False, repr=False)
class Hardened:
    """A hardened model, and the evidence for it.

    Attributes
    ----------
    model : fitted pipeline
        It takes raw samples, and `predict` uses a threshold for 1% false positives.
    before, after : AuditResult
        The baseline and `model`, on held-out samples.
    trials : tuple of Trial
        Every candidate, the baseline first.
    chosen : Trial
        The one that became `model`. It is the baseline if no other qualified and was harder. Only
        a cap on size that the baseline breaks can make it one that loses more than `max_loss`.
    notes : tuple of str
        Defences that could not be tried, and why.
    data : DataSummary or None
        Counts of all samples, for the report. Without it, the held-out ones are counted.
    """

    model: Any
    before: AuditResult
    after: AuditResult
    trials: tuple[Trial, ...]
    chosen: Trial
    max_loss: float
    max_features: int | None = None
    notes: tuple[str, ...] = ()
    data: DataSummary | None = None

    @property
    def kept_baseline(self) -> bool:
        return self.chosen is self.trials[0]

    @property
    def helped(self) -> bool:
        """Whether held-out hardness rose, with no credit for `unknown` samples."""
        return not self.kept_baseline and self.hardness[1] > self.hardness[0]

    @property
    def hardness(self) -> tuple[float, float]:
        """Held out, before and after. An `unknown` sample counts as its lower bound."""
        before, after = (curves.cautious_hardness(it.evasions) for it in (self.before, self.after))
        return before, after

    @property
    def gain(self) -> float | None:
        """How many times as great `hardness` became; None if it was 0."""
        before, after = self.hardness
        return after / before if before else None

    @property
    def loss(self) -> float:
        """The held-out clean detection that was lost, with both models at 1% false positives."""
        return self.before.detection_at_fpr.value - self.after.detection_at_fpr.value

    @property
    def within_limit(self) -> bool:
        return not exceeds(self.loss, self.max_loss)

    def plot(self, ax: Any = None) -> Any:
        """Draw both security curves on matplotlib axes, and return them."""
        from stockade.report.plots import plot_curves

        return plot_curves([self.before, self.after], ax)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write a self-contained report, with both curves and every candidate."""
        from stockade.report.files import write_html

        write_html(self._study, path)

    def to_json(self, path: str | PathLike[str]) -> None:
        from stockade.report.files import write_json

        write_json(self._study, path)

    def __repr__(self) -> str:
        from stockade.report.text import brief

        return brief(self._study)

    def _repr_html_(self) -> str:
        from stockade.report.html import notebook_html

        return notebook_html(self._study)

    @property
    def _study(self) -> Study:
        data = self.data or Study.of(self.after).data
        return Study(data, (self.before, self.after), hardening=self)
