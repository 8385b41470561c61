"""Evasions and proofs for models that read characters."""
