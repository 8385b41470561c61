"""Samples in memory: data sets, labels and splits."""
