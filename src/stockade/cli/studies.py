"""How `audit` and `harden` print their report."""

from pathlib import Path
from typing import TYPE_CHECKING

from stockade._util.formatting import joined
from stockade.cli.streams import complain, one_line, show

if TYPE_CHECKING:
    from stockade.evaluation.result import AuditReport


def show_study(
    report: "AuditReport", written: list[Path], as_json: bool, if_unwritten: str
) -> None:
    """Print the summary and name the files written, or print the JSON and any gate's verdicts."""
    from stockade.report.result_json import audit_json
    from stockade.report.sections import audit_blocks
    from stockade.report.sections.finding import gate_notice
    from stockade.report.terminal import as_text

    if as_json:
        show(audit_json(report))
        for verdict in report.verdicts:
            complain(as_text([gate_notice(verdict)]))
        return
    closing = one_line(f"Wrote {joined(map(str, written))}.") if written else if_unwritten
    show(f"{as_text(audit_blocks(report))}\n\n{closing}\n")
