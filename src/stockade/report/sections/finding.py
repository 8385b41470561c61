"""The top of a report: the finding, the gate's verdicts and warnings."""

from collections.abc import Iterator

from stockade.evaluation.gate import GateResult
from stockade.evaluation.limited.attacker import LimitedKnowledge
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, Bullets, Inline, Notice, PageOnly, Paragraph, Span, Title
from stockade.report.formatting import percent
from stockade.report.headline.audit import Headline, audit_headline
from stockade.report.headline.hardening import hardening_headline
from stockade.samples.summary import DataSummary


def blocks(report: AuditReport) -> Iterator[Block]:
    headline = headline_of(report)
    names = ", ".join(result.name for result in report.results)
    work = "hardening" if report.hardening else f"audit of {names}"
    yield Title(headline.sentence, subject(work, report.data))
    yield Paragraph(headline.basis, "lead")
    yield Bullets(headline.others)
    if not report.hardening:
        yield PageOnly([Paragraph(list(_before_any_attack(report)))])
    if attackers := [it.limited for it in report.results if it.limited and it.limited.surrogate]:
        yield Paragraph(_what_is_known(attackers))
    yield from map(gate_notice, report.verdicts)
    yield from warnings(report.data)


def headline_of(report: AuditReport) -> Headline:
    hardened = report.hardening
    return hardening_headline(hardened) if hardened else audit_headline(report.results)


def subject(work: str, data: DataSummary) -> str:
    """What was done, and on which data."""
    sources = ", ".join(data.sources[:3]) + (" and more" if data.sources[3:] else "")
    return f"Stockade {work} on {sources}" if sources else f"Stockade {work}"


def gate_notice(verdict: GateResult) -> Notice:
    outcome = "passed" if verdict.passed else "failed"
    text = Span(f"Gate {outcome} for {verdict.model}:", "bold"), f" {verdict.reason}."
    if not verdict.passed:
        return Notice(text, "failed")
    return Notice(text, "passed" if verdict.certified else "warning")


def warnings(data: DataSummary) -> list[Notice]:
    return [Notice((Span("Warning:", "bold"), f" {warning}")) for warning in data.warnings]


def _what_is_known(attackers: list[LimitedKnowledge]) -> str:
    """What the limited attacker was given, and what its failures do not show."""
    size = min(attacker.samples for attacker in attackers)
    kinds = ", ".join(dict.fromkeys(attacker.surrogate for attacker in attackers))
    draws = len(attackers[0].draws)
    shown = f"the draw of median hardness among {draws}" if draws > 1 else "a single draw"
    return (
        "With limited knowledge the attacker cannot see the fitted classifier. It draws at least "
        f"{size:,} other samples, trains a surrogate ({kinds}) on the model's verdicts, and tries "
        "ever dearer changes on the model until one gets through. A surrogate of the model's own "
        f"family shares its features and settings. The figures are from {shown}. "
        "A sample that stops this attacker is not thereby safe."
    )


def _before_any_attack(report: AuditReport) -> Iterator[Inline]:
    for at, result in enumerate(report.results):
        yield from ("; " if at else "Before any attack, ", Span(result.name, "name"), " detects ")
        yield Span(percent(result.clean_detection.value), "bold")
        yield " with " if at else " of the malicious samples with "
        yield from (Span(percent(result.false_positive_rate), "bold"), " false positives")
    yield "." if report.results[0].limited else ". The attacker is assumed to know the model."
