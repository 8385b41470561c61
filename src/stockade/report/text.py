"""Summaries in plain text."""

from collections.abc import Iterable, Iterator, Sequence

from stockade.evaluation.gate import GateResult
from stockade.evaluation.result import AuditReport, AuditResult
from stockade.report import figures
from stockade.report.disclosure import disclosed
from stockade.report.formatting import inert, shortened
from stockade.report.knowledge import what_is_known
from stockade.report.parts import finding_of, parts_of

_LONGEST_NAME = 30
_MODELS_ABREAST = 3


def summary(study: AuditReport) -> str:
    """What the command prints."""
    study = disclosed(study)
    return paragraphs(
        _finding(study),
        inert_lines([figures.scope(study), *study.data.notes]),
        inert(what_is_known(study.results)),
        _tables(study.results),
        *_parts(study),
        inert_lines(
            [
                *(f"Warning: {warning}" for warning in study.data.warnings),
                *(f"Note: {note}" for note in figures.caveats(study.results)),
            ]
        ),
        inert_lines(map(verdict_line, study.verdicts)),
    )


def brief(study: AuditReport) -> str:
    """What a result prints in Python, where the caller knows the data."""
    study = disclosed(study)
    results = study.results
    notes = inert_lines(f"Note: {note}" for note in figures.caveats(results))
    known = inert(what_is_known(results))
    return paragraphs(_finding(study), known, _tables(results), *_parts(study), notes)


def verdict_line(verdict: GateResult) -> str:
    outcome = "passed" if verdict.passed else "FAILED"
    return inert(f"Gate {outcome} for {verdict.model}: {verdict.reason}.")


def _parts(study: AuditReport) -> list[str]:
    return [inert_lines(part.lines()) for part in parts_of(study)]


def _finding(study: AuditReport) -> str:
    found = finding_of(study)
    return inert_lines([found.sentence, found.basis, *found.others])


def _tables(results: Sequence[AuditResult]) -> str:
    """A few models to a table, so that a terminal need not wrap its lines."""
    labels, *columns = zip(*_grid(results), strict=True)
    # The spread over a limited attacker's draws makes wide cells.
    abreast = _MODELS_ABREAST - bool(results[0].limited)
    firsts = range(0, len(columns), abreast)
    tables = (aligned(labels, columns[at : at + abreast]) for at in firsts)
    return paragraphs(*tables, figures.how_to_read(results))


def _grid(results: Sequence[AuditResult]) -> Iterator[list[str]]:
    yield ["", *(shortened(inert(result.name), _LONGEST_NAME) for result in results)]
    # Only two attackers need headings, to tell their rows apart.
    indent = "  " if results[0].limited else ""
    for heading, rows in figures.sections(results).items():
        if indent:
            yield [heading, *[""] * len(results)]
        for row in rows:
            if row.essential:
                cells = (f"{it.value} ({it.aside})" if it.aside else it.value for it in row.cells)
                yield [indent + row.label, *cells]


def aligned(labels: Sequence[str], columns: Sequence[Sequence[str]]) -> str:
    padded = [
        [label.ljust(max(map(len, labels))) for label in labels],
        *([cell.rjust(max(map(len, column))) for cell in column] for column in columns),
    ]
    return "\n".join("   ".join(line).rstrip() for line in zip(*padded, strict=True))


def inert_lines(lines: Iterable[str]) -> str:
    return "\n".join(map(inert, lines))


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
