"""Ordinary pipelines, by family. Each module lists its `CASES`."""
