"""Finds the rules between columns that a table obeys."""
