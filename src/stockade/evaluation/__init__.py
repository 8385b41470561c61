"""Audits, security curves and metrics."""
