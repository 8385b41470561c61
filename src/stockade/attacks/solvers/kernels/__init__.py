"""Proofs for support vector machines with Gaussian and polynomial kernels."""
