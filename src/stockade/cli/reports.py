"""How a command prints its report."""

from pathlib import Path
from typing import TYPE_CHECKING

from stockade._util.formatting import joined
from stockade.cli.streams import complain, one_line, show

if TYPE_CHECKING:
    from stockade.report.audit_report import AuditReport

_ADD_OUT = "For the full report, add --out DIR."


def show_report(
    report: "AuditReport", written: list[Path], as_json: bool, if_unwritten: str = _ADD_OUT
) -> None:
    """Print an audit or a hardening: its summary, or its JSON and any gate's verdicts."""
    from stockade.report.result_json import audit_json
    from stockade.report.sections import audit_blocks
    from stockade.report.sections.finding import gate_notice
    from stockade.report.terminal import as_text

    if as_json:
        show(audit_json(report))
        for verdict in report.verdicts:
            complain(as_text([gate_notice(verdict)]))
        return
    show_summary(as_text(audit_blocks(report)), written, if_unwritten)


def show_summary(summary: str, written: list[Path], if_unwritten: str = _ADD_OUT) -> None:
    """Print a summary, and then name the files that were written."""
    closing = one_line(f"Wrote {joined(map(str, written))}.") if written else if_unwritten
    show(f"{summary}\n\n{closing}\n")
