"""Undoing invisible characters, look-alikes and spacing."""
