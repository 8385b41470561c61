"""Exact evasion of models that add up one effect for each column or word."""
