"""Attackers who only add words that look like ham."""
