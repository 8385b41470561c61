"""Finding out what an attacker may do, from the model and the data."""
