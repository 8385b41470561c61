"""Evasions and proofs for trees on normalised TF-IDF."""
