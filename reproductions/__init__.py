"""Published experiments, repeated with Stockade's own code."""
