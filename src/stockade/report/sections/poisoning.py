"""Detection and false positives after an attacker supplies training data."""

from collections.abc import Iterator, Sequence
from typing import Any

from stockade.evaluation.metrics import USUAL_FPR
from stockade.evaluation.poisoning.curves import PoisoningCurve
from stockade.evaluation.poisoning.poisons import GOOD_WORDS, STUFFING
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, Heading, PageOnly, Paragraph, Plot, Row, Table
from stockade.report.formatting import percent
from stockade.report.plots.svg import PANEL, draw_line, drawings, in_percent, model_keys

_TITLES = {
    "mislabelled": "Malicious samples labelled as benign",
    "stuffed": f"Spam stuffed with up to {STUFFING} of ham's commonest words",
    "retrained": f"Retraining on spam with up to {GOOD_WORDS} good words",
}
# For each plot: the figure drawn solid, and any drawn dotted.
_PLOTS = (
    {"Detected": "detection_rate", "Attacked spam detected": "attacked_detection_rate"},
    {
        "False positives": "false_positive_rate",
        "False positives at the old threshold": "false_positive_rate_at_old_threshold",
    },
    {"AUC10%": "auc10"},
)
_DOTTED = (
    "Dotted false positives are those of a defender who keeps the old threshold. Dotted detection "
    "is of spam that is attacked in the same way as the poison."
)


def blocks(report: AuditReport) -> Iterator[Block]:
    if not report.poisoning:
        return
    first = report.poisoning[0]
    malicious, benign = first.examined
    yield Heading("When the attacker supplies training data")
    yield Paragraph(
        "Each model is trained again with the attacker's samples added, gets a threshold for "
        f"{USUAL_FPR:.0%} false positives from that data, and is measured on {malicious:,} "
        f"malicious and {benign:,} benign clean held-out samples. The attacker's share of the "
        f"training data goes from 0 to {first.shares[-1]:.0%}. Other kinds of poison may do more "
        "harm."
    )
    models = model_keys(it.name for it in report.results)
    yield PageOnly([Paragraph(_DOTTED), Paragraph(models, "legend")])
    for attack in dict.fromkeys(it.attack for it in report.poisoning):
        yield from _of_attack([it for it in report.poisoning if it.attack == attack])


def record(report: AuditReport) -> dict[str, Any]:
    return {"poisoning": {"fpr": USUAL_FPR, "curves": report.poisoning}} if report.poisoning else {}


def _of_attack(curves: Sequence[PoisoningCurve]) -> Iterator[Block]:
    models = list(zip(model_keys(it.model for it in curves), map(_figures, curves), strict=True))
    ends = [Row(name, [f"{it[0]} to {it[-1]}" for it in of.values()]) for name, of in models]
    steps = [(name, [Row(label, cells) for label, cells in of.items()]) for name, of in models]
    shares = [f"{100 * share:g}%" for share in curves[0].shares]
    yield Heading(_TITLES[curves[0].attack], 3)
    yield PageOnly((_plot(curves, figures) for figures in _PLOTS), "panels")
    yield Table(list(_figures(curves[0])), [("Model", ends)], "trials", as_list=True)
    yield PageOnly([Table(shares, steps)], fold="The figures at each share")


def _figures(curve: PoisoningCurve) -> dict[str, list[str]]:
    """Each figure that the curve has, at each share."""
    return {
        label: [f"{value:.4f}" if field == "auc10" else percent(value) for value in values]
        for figures in _PLOTS
        for label, field in figures.items()
        if (values := getattr(curve, field)) is not None
    }


def _plot(curves: Sequence[PoisoningCurve], figures: dict[str, str]) -> Plot:
    label = next(iter(figures))

    def draw(figure: Any) -> None:
        ax, highest = figure.subplots(), 2 * USUAL_FPR
        for at, curve in enumerate(curves):
            for field, style in zip(figures.values(), ("-", ":"), strict=False):
                if (values := getattr(curve, field)) is not None:
                    draw_line(ax, at, curve.shares, values, style)
                    highest = max(highest, 1.1 * values.max())
        top = {"Detected": 1.02, "AUC10%": 0.102}.get(label, highest)
        ax.set(xlim=(0, curves[0].shares[-1]), ylim=(0, top), ylabel=label)
        ax.set_xlabel("Attacker's share of training data")
        ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
        for axis in (ax.xaxis,) if label == "AUC10%" else (ax.xaxis, ax.yaxis):
            in_percent(axis)

    description = f"{label} against the attacker's share. The tables below give the figures."
    return Plot(description, drawings(draw, f"{curves[0].attack} {label}", PANEL))
