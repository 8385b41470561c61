"""Giving samples their classes, from a column or from their paths."""
