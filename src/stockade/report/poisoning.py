"""Poisoning curves, as a part of each output."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from markupsafe import Markup

from stockade.evaluation.metrics import USUAL_FPR
from stockade.evaluation.poisoning.curves import PoisoningCurve
from stockade.evaluation.poisoning.poisons import GOOD_WORDS, STUFFING
from stockade.report.formatting import percent, shortened
from stockade.report.panels import Line, in_percent, panel

_TITLES = {
    "mislabelled": "Malicious samples labelled as benign",
    "stuffed": f"Spam stuffed with up to {STUFFING} of ham's commonest words",
    "retrained": f"Retraining on spam with up to {GOOD_WORDS} good words",
}


@dataclass(frozen=True)
class PoisoningPart:
    curves: Sequence[PoisoningCurve]
    key: str = "poisoning"

    def lines(self) -> list[str]:
        malicious, benign = self.curves[0].examined
        lines = [
            f"Poisoning is measured on {malicious:,} malicious and {benign:,} benign held-out "
            f"samples, at thresholds for {USUAL_FPR:.0%} false positives on the training data.",
            f"As the attacker's share of the training data goes from 0 to {self.largest}:",
        ]
        for title, curves in self.attacks.items():
            lines += [f"{title}:", *map(_line, curves)]
        return lines

    def record(self) -> dict[str, Any]:
        return {"fpr": USUAL_FPR, "curves": [asdict(curve) for curve in self.curves]}

    @property
    def largest(self) -> str:
        return f"{self.curves[0].shares[-1]:.0%}"

    @property
    def attacks(self) -> dict[str, list[PoisoningCurve]]:
        attacks: dict[str, list[PoisoningCurve]] = {}
        for curve in self.curves:
            attacks.setdefault(_TITLES[curve.attack], []).append(curve)
        return attacks

    @staticmethod
    def plots(curves: Sequence[PoisoningCurve]) -> list[Markup]:
        """Detection, false positives and AUC10%."""
        return [
            _plot(curves, "Detected", 1.02, "detection_rate", "attacked_detection_rate"),
            _plot(
                curves,
                "False positives",
                None,
                "false_positive_rate",
                "false_positive_rate_at_old_threshold",
            ),
            _plot(curves, "AUC10%", 0.102, "auc10"),
        ]


def _line(curve: PoisoningCurve) -> str:
    def course(rates: Any) -> str:
        return f"{percent(rates[0])} to {percent(rates[-1])}"

    line = (
        f"- {shortened(curve.model, 30)}: detected {course(curve.detection_rate)}, false positives "
        f"{course(curve.false_positive_rate)}, AUC10% {curve.auc10[0]:.4f} to {curve.auc10[-1]:.4f}"
    )
    if curve.attacked_detection_rate is not None:
        return f"{line}; attacked spam detected {course(curve.attacked_detection_rate)}"
    if curve.attack == "stuffed":
        old = percent(curve.false_positive_rate_at_old_threshold[-1])
        return f"{line}; {old} false positives at the old threshold"
    return line


def _plot(curves: Sequence[PoisoningCurve], label: str, top: float | None, *fields: str) -> Markup:
    lines = [
        Line(at, curve.shares, values, style)
        for at, curve in enumerate(curves)
        for field, style in zip(fields, ("-", ":"), strict=False)
        if (values := getattr(curve, field)) is not None
    ]

    def label_axes(ax: Any) -> None:
        highest = top or max(2 * USUAL_FPR, *(1.1 * line.y.max() for line in lines))
        ax.set(xlim=(0, curves[0].shares[-1]), ylim=(0, highest), ylabel=label)
        ax.set_xlabel("Attacker's share of training data")
        ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
        for axis in (ax.xaxis,) if fields == ("auc10",) else (ax.xaxis, ax.yaxis):
            in_percent(axis)

    return panel(lines, label_axes, f"{curves[0].attack} {label}")
