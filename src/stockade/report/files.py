"""The files that a study becomes."""

import os
from pathlib import Path

from stockade._util import atomic
from stockade.evaluation.result import AuditReport
from stockade.models.storage.saving import model_bytes
from stockade.report.html import report_html
from stockade.report.record import study_json

_RENDERERS = {"report.html": report_html, "result.json": study_json}
_MODEL = "model.skops"


def write_html(study: AuditReport, path: str | os.PathLike[str]) -> None:
    atomic.write_one(path, report_html(study))


def write_json(study: AuditReport, path: str | os.PathLike[str]) -> None:
    atomic.write_one(path, study_json(study))


def write_outputs(study: AuditReport, folder: Path) -> list[Path]:
    """Write the report, the JSON and any hardened model, and return their paths."""
    contents: dict[str, atomic.Content] = {name: it(study) for name, it in _RENDERERS.items()}
    if study.hardening:
        # The model is already in memory, so its types have been trusted once.
        contents[_MODEL] = model_bytes(study.hardening.model, trust=True)
    atomic.write_together(folder, contents)
    return [folder / name for name in contents]


def output_names(with_model: bool = False) -> list[str]:
    return [*_RENDERERS, _MODEL] if with_model else [*_RENDERERS]
