"""Samples for a model to score, in bounded batches, also from pipes and files that grow."""
