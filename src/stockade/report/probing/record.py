"""What probing found, as strict JSON."""

from stockade.report.sections.probing import probing_json

__all__ = ["probing_json"]
