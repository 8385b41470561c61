"""Robust boosting on the URL task of TabularBench."""
