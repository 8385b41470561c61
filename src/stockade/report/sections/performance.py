"""Accuracy, error and time of the models that we trained.

Times differ from run to run, so the JSON has none, and the summary only for a comparison.
"""

from collections.abc import Iterator
from typing import Any

from stockade.evaluation.performance import Performance
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, Heading, Key, PageOnly, Paragraph, Row, Span, Table
from stockade.report.formatting import duration, percent
from stockade.report.json import attributes
from stockade.report.plots.svg import model_keys

_COLUMNS = "Accuracy", "Mean absolute error", "Training", "Scoring"
_MEANINGS = (
    "Accuracy is at the threshold examined. The error is that of the malicious probability; for a "
    "model without one, a verdict counts as 0 or 1. Training is one fit, and scoring is of all the "
    "samples examined. Both start from ready features."
)


def blocks(report: AuditReport) -> Iterator[Block]:
    if not (models := report.performance):
        return
    rows = list(map(_row, model_keys(it.model for it in models), models))
    section: list[Block] = [
        Heading("Accuracy and time, without attack"),
        Table(_COLUMNS, [("Model", rows)], as_list=True),
        Paragraph(_MEANINGS, "muted"),
    ]
    yield from section if report.compares else [PageOnly(section)]


def record(report: AuditReport) -> dict[str, Any]:
    models = [
        attributes(it, "model", "accuracy", "mean_absolute_error")
        | {"error_of": "probability" if it.has_probability else "verdict"}
        for it in report.performance
    ]
    return {"performance": {"models": models}} if models else {}


def _row(name: Key, model: Performance) -> Row:
    kind = Span("" if model.has_probability else "of its verdicts", "aside")
    times = duration(model.training_seconds), duration(model.scoring_seconds)
    return Row(name, [percent(model.accuracy), (f"{model.mean_absolute_error:.3f}", kind), *times])
