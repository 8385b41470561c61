"""Additive models whose effects are curves of columns with too many values to list."""
