"""What `stockade probe` prints."""

from stockade.probing.findings import ProbeResult
from stockade.report.sections.probing import probing_blocks
from stockade.report.terminal import as_text


def probing_summary(probing: ProbeResult) -> str:
    return as_text(probing_blocks(probing))
