"""The candidates that hardening tried, as a part of each output."""

from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from stockade.hardening.outcome import Hardened, Trial
from stockade.report import plots, trade_off
from stockade.report.formatting import percent
from stockade.report.gain import described, hardness_of, rate_of, settings_of
from stockade.threat.limits import exceeds


@dataclass(frozen=True)
class TrialRow:
    """A trial as a table shows it. `remark` says what became of it, if anything."""

    trial: Trial
    settings: str
    hardness: str
    remark: str


@dataclass(frozen=True)
class HardeningPart:
    hardened: Hardened
    key: str = "hardening"

    def lines(self) -> list[str]:
        leading = [
            f"- {described(it.trial)}: hardness {it.hardness}, "
            f"{percent(it.trial.detection)} detected{f'; {it.remark}' if it.remark else ''}"
            for it in self.leading
        ]
        notes = (f"Note: {note}" for note in self.hardened.notes)
        if len(self.hardened.trials) == 1:
            return [*notes]
        return ["The best of each defence, by cross-validation on training data:", *leading, *notes]

    def record(self) -> dict[str, Any]:
        hardened = self.hardened
        before, after = hardened.hardness
        return {
            "helped": hardened.helped,
            "kept_baseline": hardened.kept_baseline,
            "within_limit": hardened.within_limit,
            "lost_too_much": hardened.lost_too_much,
            "is_worse": hardened.is_worse,
            "obstacle": hardened.obstacle,
            "fpr": hardened.fpr,
            "measured": hardened.measured,
            "hardness": {"before": before, "after": after, "ratio": hardened.gain},
            "loss": hardened.loss,
            "loss_error": (hardened.own_loss or hardened.matched_loss).error,
            "matched_loss": hardened.matched_loss.value,
            "max_loss": hardened.max_loss,
            "max_features": hardened.max_features,
            "chosen": self._record_of(hardened.chosen),
            "trials": [self._record_of(trial) for trial in hardened.trials],
            "notes": hardened.notes,
        }

    @property
    def rate(self) -> str:
        return rate_of(self.hardened)

    @property
    def candidates(self) -> list[TrialRow]:
        """All of them, with those of one defence together."""
        groups = trade_off.by_defence(self.hardened).values()
        trials = [self.hardened.trials[0], *(trial for group in groups for trial in group)]
        return list(map(self._candidate, trials))

    @property
    def leading(self) -> list[TrialRow]:
        """The baseline, and of each defence the hardest within the limit, or else the nearest."""
        best = (max(it, key=self._merit) for it in trade_off.by_defence(self.hardened).values())
        return list(map(self._candidate, (self.hardened.trials[0], *best)))

    @property
    def legend(self) -> list[tuple[str, trade_off.Marker]]:
        defences = trade_off.by_defence(self.hardened)
        return [(defence, trade_off.marker(at)) for at, defence in enumerate(defences)]

    @property
    def plots(self) -> list[Markup]:
        """For a wide page, and for a narrow one."""
        sizes = plots.WIDE, plots.NARROW
        return [Markup(trade_off.trade_off_svg(self.hardened, *size)) for size in sizes]

    def _is_over(self, trial: Trial) -> bool:
        return bool(exceeds(trial.loss, self.hardened.max_loss))

    def _merit(self, trial: Trial) -> tuple[bool, bool, float]:
        is_over = self._is_over(trial)
        return (
            trial is self.hardened.chosen,
            not is_over,
            -trial.loss if is_over else trial.hardness,
        )

    def _candidate(self, trial: Trial) -> TrialRow:
        remarks = {
            "chosen": trial is self.hardened.chosen,
            "over the limit": self._is_over(trial),
        }
        remark = ", ".join(text for text, holds in remarks.items() if holds)
        return TrialRow(trial, settings_of(trial), hardness_of(trial), remark)

    def _record_of(self, trial: Trial) -> dict[str, Any]:
        return {
            "defence": trial.defence,
            "settings": dict(trial.settings),
            "detection": trial.detection,
            "loss": trial.loss,
            "margin": trial.margin,
            "hardness": trial.hardness,
            "found_hardness": trial.found_hardness,
            "within_limit": not self._is_over(trial),
        }
