"""Probing's findings in words."""

from stockade.report.sections.probing import answers, headline

__all__ = ["answers", "headline"]
