"""Solvers for models of many classes, where a benign class must beat all its rivals at once."""
