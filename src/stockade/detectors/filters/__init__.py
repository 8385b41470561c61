"""Real mail filters as detectors: one file for each."""
