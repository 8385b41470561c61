"""Accuracy, error and time of the trained models, as a part of each output."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stockade.evaluation.performance import Performance
from stockade.report.formatting import duration, percent


@dataclass(frozen=True)
class PerformancePart:
    """Times differ from run to run, so the JSON has none, and the summary only on request."""

    models: Sequence[Performance]
    in_summary: bool
    key: str = "performance"

    def lines(self) -> list[str]:
        lines = [
            f"- {it.model}: accuracy {percent(it.accuracy)}, mean absolute error "
            f"{it.mean_absolute_error:.3f}{'' if it.has_probability else ' (of its verdicts)'}, "
            f"training {duration(it.training_seconds)}, scoring {duration(it.scoring_seconds)}"
            for it in self.models
        ]
        return (
            ["Without attack (accuracy is at the threshold examined):", *lines]
            if self.in_summary
            else []
        )

    def record(self) -> dict[str, Any]:
        models = [
            {
                "model": it.model,
                "accuracy": it.accuracy,
                "mean_absolute_error": it.mean_absolute_error,
                "error_of": "probability" if it.has_probability else "verdict",
            }
            for it in self.models
        ]
        return {"models": models}
