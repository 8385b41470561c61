"""The HTML report of probing."""

from stockade.probing.findings import ProbeResult
from stockade.report.html import as_page
from stockade.report.sections.probing import probing_blocks


def probing_html(probing: ProbeResult) -> str:
    return as_page(probing_blocks(probing))
