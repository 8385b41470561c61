"""Boosted trees that are trained against a threat model."""
