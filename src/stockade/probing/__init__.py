"""Attackers who see only verdicts, and the designs that resist them."""
