"""The attacker's goal, knowledge and capability."""

from collections.abc import Iterator
from typing import Any

from stockade._util.formatting import counted
from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, Bullets, Heading, Span
from stockade.report.formatting import within_budget
from stockade.samples.labels import YES, spelling


def blocks(report: AuditReport) -> Iterator[Block]:
    return adversary_blocks(record(report)["adversary"])


def record(report: AuditReport) -> dict[str, Any]:
    aspects = {"goal": _goal, "knowledge": _knowledge, "capability": _capability}
    return {"adversary": {aspect: worded(report) for aspect, worded in aspects.items()}}


def adversary_blocks(aspects: dict[str, str]) -> Iterator[Block]:
    yield Heading("The attacker")
    yield Bullets([(Span(f"{it.title()}:", "bold"), f" {text}.") for it, text in aspects.items()])


def _goal(report: AuditReport) -> str:
    first = report.results[0]
    malicious, benign = first.malicious_label, first.benign_label
    # "To get 1 samples taken for 0" would read as a count.
    if spelling(malicious) in YES or spelling(benign) in YES:
        malicious, benign = "malicious", "benign"
    goal = f"to get {malicious} samples taken for {benign}"
    stuffs = any(curve.attack == "stuffed" for curve in report.poisoning)
    return f"{goal}; by poisoning, also the reverse" if stuffs else goal


def _knowledge(report: AuditReport) -> str:
    first = report.results[0]
    known = "the model, its scores and its threshold"
    if first.limited:
        known = f"verdicts and samples of its own (limited), or {known} (perfect)"
    if report.hardening:
        known += ", and so the defence"
    if first.good_words:
        known += "; for good words, only word lists and verdicts"
    return known


def _capability(report: AuditReport) -> str:
    first = report.results[0]
    able = f"{within_budget(first.evasions.budget, first.evasions.space)} in each malicious sample"
    if first.good_words:
        most = max(it.words_added[-1] for result in report.results for it in result.good_words)
        able += f", or up to {counted(int(most), 'good word')}"
    if not report.poisoning:
        return f"{able}; no hold on the training data"
    return f"{able}; by poisoning, up to {report.poisoning[0].shares[-1]:.0%} of the training data"
