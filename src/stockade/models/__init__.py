"""The models that we train, and model files."""
