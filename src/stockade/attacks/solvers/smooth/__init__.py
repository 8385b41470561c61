"""Evasion of kernel machines and neural networks."""
