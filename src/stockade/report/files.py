"""The files that a command leaves in a folder."""

from collections.abc import Iterable
from pathlib import Path

from stockade._util import atomic
from stockade.hardening.candidates.robust_boosting import lightgbm_file
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block
from stockade.report.html import as_page
from stockade.report.result_json import audit_json
from stockade.report.sections import audit_blocks
from stockade.storage.saving import model_bytes

LIGHTGBM_FILE = "model.lightgbm.txt"


def write_outputs(report: AuditReport, folder: Path) -> list[Path]:
    """Write the files of an audit or a hardening, and return their paths."""
    models: list[bytes] = []
    if report.hardening:
        # The model is already in memory, so its types have been trusted once.
        models = [model_bytes(report.hardening.model, trust=True)]
        models += [text.encode()] if (text := lightgbm_file(report.hardening)) else []
    written = write_files(folder, audit_blocks(report), audit_json(report), *models)
    if len(models) == 1 and (folder / LIGHTGBM_FILE).is_file():
        # That of an earlier run would pass for this model.
        (folder / LIGHTGBM_FILE).unlink()
    return written


def write_files(folder: Path, blocks: Iterable[Block], record: str, *models: bytes) -> list[Path]:
    """Write the page, the JSON and any models, all or none, and return their paths."""
    names = output_names(with_model=True)[: 2 + len(models)]
    atomic.write_together(folder, dict(zip(names, (as_page(blocks), record, *models), strict=True)))
    return [folder / name for name in names]


def output_names(with_model: bool = False) -> list[str]:
    return ["report.html", "result.json", *(["model.skops", LIGHTGBM_FILE] if with_model else [])]
