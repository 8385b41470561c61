"""Attacks that only ask the model for scores. They find evasions, and prove nothing."""
