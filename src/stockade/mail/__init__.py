"""Parsing and editing mail messages."""
