"""Results as people and programs read them: terminal, plots, HTML and JSON."""
