"""The sections of a report, one to a file.

To add one to audits, write a function that yields its blocks, and list it in `SECTIONS`. The
reports of `probe` and `monitor` are each described in the file of that feature.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from stockade.report.audit_report import AuditReport
from stockade.report.blocks import Block, PageOnly
from stockade.report.disclosure import disclosed
from stockade.report.sections import (
    adversary,
    curves,
    data,
    defences,
    evasions,
    figures,
    finding,
    good_words,
    levers,
    performance,
    poisoning,
    threat,
    tricks,
)


class Section(NamedTuple):
    """A section's blocks, and its keys in result.json. Both are empty where it does not apply."""

    blocks: Callable[[AuditReport], Iterator[Block]]
    record: Callable[[AuditReport], dict[str, Any]] = lambda _: {}
    page_only: bool = False


SECTIONS = [
    Section(finding.blocks),
    Section(curves.blocks),
    Section(figures.blocks),
    Section(tricks.blocks),
    Section(defences.blocks, defences.record),
    Section(performance.blocks, performance.record),
    Section(good_words.blocks, good_words.record),
    Section(poisoning.blocks, poisoning.record),
    Section(adversary.blocks, adversary.record),
    Section(levers.blocks, page_only=True),
    Section(evasions.blocks, page_only=True),
    Section(threat.blocks, page_only=True),
    Section(data.blocks),
]


def audit_blocks(report: AuditReport) -> Iterator[Block]:
    """Describe an audit or a hardening. Sections see only what may be disclosed of the samples."""
    report = disclosed(report)
    for section in SECTIONS:
        blocks = section.blocks(report)
        yield from [PageOnly(blocks)] if section.page_only else blocks
