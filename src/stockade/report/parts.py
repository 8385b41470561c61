"""The parts that follow the figures. Most belong to only some studies.

To add one, give `AuditReport` a field, write a `Part` and its template, and list it in `parts_of`.
"""

from typing import Any, Protocol

from stockade.evaluation.result import AuditReport
from stockade.report.adversary import AdversaryPart
from stockade.report.gain import hardening_headline
from stockade.report.good_words import GoodWordsPart
from stockade.report.hardening import HardeningPart
from stockade.report.headline import Headline, headline
from stockade.report.performance import PerformancePart
from stockade.report.poisoning import PoisoningPart


class Part(Protocol):
    @property
    def key(self) -> str:
        """Its key in the JSON, and the name of the template that gets it as `part`."""

    def lines(self) -> list[str]:
        """Its paragraph in the summary."""

    def record(self) -> dict[str, Any]:
        """Its object in the JSON."""


def parts_of(study: AuditReport) -> list[Part]:
    parts: list[Part] = []
    if study.hardening:
        parts.append(HardeningPart(study.hardening))
    if study.performance:
        parts.append(PerformancePart(study.performance, study.compares))
    if study.results[0].good_words:
        parts.append(GoodWordsPart(study.results))
    if study.poisoning:
        parts.append(PoisoningPart(study.poisoning))
    return [*parts, AdversaryPart(study)]


def finding_of(study: AuditReport) -> Headline:
    return hardening_headline(study.hardening) if study.hardening else headline(study.results)
