"""What `stockade probe` prints."""

from stockade.probing.findings import ProbedModel, ProbeResult
from stockade.report.disclosure import disclosed_probing
from stockade.report.probing import answers
from stockade.report.probing.figures import rows_of
from stockade.report.text import aligned, inert_lines, paragraphs
from stockade.report.timeline import recovery_times


def probing_summary(probing: ProbeResult) -> str:
    probing = disclosed_probing(probing)
    adversary = answers.adversary(probing)
    return paragraphs(
        inert_lines([answers.headline(probing)]),
        inert_lines([answers.scope(probing), *probing.data.notes]),
        *(part for model in probing.models for part in _model(model)),
        inert_lines(
            f"Rounds on hidden, {it.defender}: {it.labels:,} labels; {recovery_times(it)}."
            for it in probing.timelines
        ),
        inert_lines(f"Attacker's {aspect}: {text}." for aspect, text in adversary.items()),
        inert_lines(
            [
                *(f"Warning: {warning}" for warning in probing.data.warnings),
                *(f"Note: {caveat}" for caveat in answers.CAVEATS),
            ]
        ),
    )


def _model(model: ProbedModel) -> list[str]:
    said = (f"{answers.QUESTIONS[key]} {text}" for key, text in answers.answers(model).items())
    grid = [
        ["", *map(answers.name_of, model.outcomes)],
        *([label, *cells] for rows in rows_of(model).values() for label, cells in rows.items()),
    ]
    labels, *columns = zip(*grid, strict=True)
    return [
        inert_lines([f"== {model.name}", answers.clean(model), *said]),
        aligned(labels, columns),
    ]
