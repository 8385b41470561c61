"""Evasion of linear models on TF-IDF or n-grams."""
