"""An attacker who cannot see the model."""
