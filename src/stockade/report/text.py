"""Summaries in plain text."""

from collections.abc import Iterable, Sequence

import pandas as pd

from stockade.evaluation.gate import Verdict
from stockade.evaluation.result import AuditResult, Study
from stockade.report import figures
from stockade.report.headline import headline
from stockade.report.wording import inert, shortened

_LONGEST_NAME = 30


def summary(study: Study) -> str:
    """What the command prints."""
    return _paragraphs(
        _finding(study.results),
        _lines([figures.scope(study), *study.data.notes]),
        _table(study.results),
        _lines(
            [
                *(f"Warning: {warning}" for warning in study.data.warnings),
                *(f"Note: {note}" for note in figures.caveats(study.results)),
            ]
        ),
        _lines(map(verdict_line, study.verdicts)),
    )


def one_model(result: AuditResult) -> str:
    notes = _lines(f"Note: {note}" for note in result.notes)
    return _paragraphs(_finding([result]), _table([result]), notes)


def verdict_line(verdict: Verdict) -> str:
    outcome = "passed" if verdict.passed else "FAILED"
    return inert(f"Gate {outcome} for {verdict.model}: {verdict.reason}.")


def _finding(results: Sequence[AuditResult]) -> str:
    found = headline(results)
    return _lines([found.sentence, found.basis, *found.others])


def _table(results: Sequence[AuditResult]) -> str:
    rows = [
        *figures.rows_without_attack(results),
        *figures.rows_under_attack(results),
        *figures.rows_of_outcomes(results),
    ]
    cells = {
        row.label: [f"  {it.value} ({it.aside})" if it.aside else it.value for it in row.cells]
        for row in rows
        if row.essential
    }
    names = [shortened(inert(result.name), _LONGEST_NAME) for result in results]
    return str(pd.DataFrame.from_dict(cells, orient="index", columns=names).to_string())


def _lines(lines: Iterable[str]) -> str:
    return "\n".join(map(inert, lines))


def _paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
