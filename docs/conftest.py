# Its examples are the docstrings', which already run from the source.
collect_ignore = ["api.md"]
