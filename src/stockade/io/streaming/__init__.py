"""Unlabelled samples in bounded batches, from files that may grow and from pipes."""
