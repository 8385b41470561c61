"""One method of attack for each family of models."""
