"""Attackers who see only whether a sample is accepted, and what their attacks leave behind."""
