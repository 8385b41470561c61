"""Adversarial feature selection: the selector, and the ways to judge one step's candidates."""
