"""The files that a command leaves in a folder."""

from collections.abc import Iterable
from pathlib import Path

from stockade._util import atomic
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block
from stockade.report.html import as_page
from stockade.report.result_json import audit_json
from stockade.report.sections import audit_blocks
from stockade.storage.saving import model_bytes


def write_outputs(report: AuditReport, folder: Path) -> list[Path]:
    """Write the files of an audit or a hardening, and return their paths."""
    # The model is already in memory, so its types have been trusted once.
    model = [model_bytes(report.hardening.model, trust=True)] if report.hardening else []
    return write_files(folder, audit_blocks(report), audit_json(report), *model)


def write_files(folder: Path, blocks: Iterable[Block], record: str, *model: bytes) -> list[Path]:
    """Write the page, the JSON and any model, all or none, and return their paths."""
    names = output_names(with_model=bool(model))
    atomic.write_together(folder, dict(zip(names, (as_page(blocks), record, *model), strict=True)))
    return [folder / name for name in names]


def output_names(with_model: bool = False) -> list[str]:
    return ["report.html", "result.json", *(["model.skops"] if with_model else [])]
