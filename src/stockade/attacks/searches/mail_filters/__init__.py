"""Evasion of real mail filters, with few queries."""
