"""The files that a study becomes."""

import os
from pathlib import Path

from stockade import atomic
from stockade.evaluation.result import Study
from stockade.report.html import report_html
from stockade.report.record import study_json

_RENDERERS = {"report.html": report_html, "result.json": study_json}


def write_html(study: Study, path: str | os.PathLike[str]) -> None:
    atomic.write_one(path, report_html(study))


def write_json(study: Study, path: str | os.PathLike[str]) -> None:
    atomic.write_one(path, study_json(study))


def write_outputs(study: Study, folder: Path) -> list[Path]:
    """Write the report and the JSON, and return their paths."""
    atomic.write_together(folder, {name: render(study) for name, render in _RENDERERS.items()})
    return [folder / name for name in _RENDERERS]


def check_writable(folder: Path) -> None:
    atomic.check_writable(folder, _RENDERERS)
