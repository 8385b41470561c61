"""The parts that only some studies have.

To add one, give `Study` a field, write a `Part` and its template, and list it in `parts_of`.
"""

from typing import Any, Protocol

from stockade.evaluation.result import Study
from stockade.report.gain import hardening_headline
from stockade.report.hardening import HardeningPart
from stockade.report.headline import Headline, headline


class Part(Protocol):
    @property
    def key(self) -> str:
        """Its key in the JSON, and the name of the template that gets it as `part`."""

    def lines(self) -> list[str]:
        """Its paragraph in the summary."""

    def record(self) -> dict[str, Any]:
        """Its object in the JSON."""


def parts_of(study: Study) -> list[Part]:
    parts: list[Part] = []
    if study.hardening:
        parts.append(HardeningPart(study.hardening))
    return parts


def finding_of(study: Study) -> Headline:
    return hardening_headline(study.hardening) if study.hardening else headline(study.results)
