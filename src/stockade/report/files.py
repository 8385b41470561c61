"""The files that an audit or a hardening leaves in a folder."""

from pathlib import Path

from stockade._util import atomic
from stockade.evaluation.result import AuditReport
from stockade.models.storage.saving import model_bytes
from stockade.report.html import as_page
from stockade.report.result_json import audit_json
from stockade.report.sections import audit_blocks

_PAGE, _JSON, _MODEL = "report.html", "result.json", "model.skops"


def write_outputs(report: AuditReport, folder: Path) -> list[Path]:
    """Write the page, the JSON and any hardened model, all or none, and return their paths."""
    contents: dict[str, atomic.Content] = {
        _PAGE: as_page(audit_blocks(report)),
        _JSON: audit_json(report),
    }
    if report.hardening:
        # The model is already in memory, so its types have been trusted once.
        contents[_MODEL] = model_bytes(report.hardening.model, trust=True)
    atomic.write_together(folder, contents)
    return [folder / name for name in contents]


def output_names(with_model: bool = False) -> list[str]:
    return [_PAGE, _JSON, _MODEL] if with_model else [_PAGE, _JSON]
