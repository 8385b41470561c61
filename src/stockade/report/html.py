"""The HTML report: one file that runs nothing and loads nothing."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stockade.evaluation.result import AuditReport, AuditResult
from stockade.report import figures, formatting, knowledge, plots, rules, samples
from stockade.report.disclosure import disclosed
from stockade.report.parts import finding_of, parts_of
from stockade.report.versions import versions
from stockade.threat.describe import ThreatSummary


def report_html(study: AuditReport) -> str:
    study = disclosed(study)
    results = study.results
    return _render(
        "report.html",
        study,
        parts=parts_of(study),
        scope=figures.scope(study),
        narrow_plot=Markup(plots.curves_svg(results, *plots.NARROW)),
        samples=[samples.telling_samples(result.evasions, study) for result in results],
        threats=_distinct_threats(results),
        versions=versions(),
    )


def notebook_html(study: AuditReport) -> str:
    """A fragment: the finding, the curve and the main figures."""
    return _render("notebook.html", disclosed(study))


def _render(template: str, study: AuditReport, **context: Any) -> str:
    results = study.results
    end = plots.shown_up_to(results)
    perfect = knowledge.with_perfect_knowledge(results)
    page = environment().get_template(template)
    return page.render(
        study=study,
        results=results,
        headline=finding_of(study),
        plot=Markup(plots.curves_svg(results, *plots.WIDE)),
        plot_end=end,
        has_band=not all(result.evasions.exact.all() for result in perfect),
        has_panels=plots.has_panels(results),
        perfect=perfect,
        is_limited=results[0].limited is not None,
        what_is_known=knowledge.what_is_known(results),
        sections=figures.sections(results),
        how_to_read=figures.how_to_read(results),
        caveats=figures.caveats(results),
        **context,
    )


def _distinct_threats(results: Sequence[AuditResult]) -> list[tuple[list[str], ThreatSummary]]:
    """Each threat model once, with the names of the models that faced it."""
    threats = [result.threat for result in results]
    return [
        ([result.name for result in results if result.threat == threat], threat)
        for position, threat in enumerate(threats)
        if threats.index(threat) == position
    ]


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("stockade.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Every value passes through here, so no template can forget to disarm one.
        finalize=lambda value: value if isinstance(value, Markup) else formatting.inert(value),
    )
    jinja.filters.update(
        allowed_moves=rules.allowed_moves,
        cell=samples.cell_text,
        colour=plots.colour,
        detected_at=figures.detected_at,
        duration=formatting.duration,
        number=formatting.number,
        percent=formatting.percent,
        points=formatting.points,
        price_of_moves=rules.price_of_moves,
        shortened=formatting.shortened,
    )
    return jinja
