"""Adversarial feature selection: the selector, and the ways to measure one step's candidates."""
