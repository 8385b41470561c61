"""Evasions and proofs for neural networks."""
