"""How a command prints its study."""

from pathlib import Path
from typing import TYPE_CHECKING

from stockade.cli.streams import complain, one_line, show

if TYPE_CHECKING:
    from stockade.evaluation.result import AuditReport


def show_study(study: "AuditReport", written: list[Path], as_json: bool, if_unwritten: str) -> None:
    from stockade.report.record import study_json
    from stockade.report.text import summary, verdict_line

    if as_json:
        show(study_json(study))
        for verdict in study.verdicts:
            complain(verdict_line(verdict))
        return
    closing = _wrote(written) if written else if_unwritten
    show(f"{summary(study)}\n\n{closing}\n")


def _wrote(paths: list[Path]) -> str:
    *others, last = map(str, paths)
    return one_line(f"Wrote {', '.join(others)} and {last}.")
