"""Evasions and proofs for ReLU networks."""
