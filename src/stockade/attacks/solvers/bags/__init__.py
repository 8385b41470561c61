"""Evasion of multiple-instance logistic regression, by an attacker who knows its split."""
