"""Tests that a proof must pass before it counts."""
