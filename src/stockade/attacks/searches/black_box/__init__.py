"""Evasion of any model, from its answers alone."""
