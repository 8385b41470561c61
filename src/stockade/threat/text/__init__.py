"""Edits of text."""
