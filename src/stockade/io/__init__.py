"""Reading samples from files."""
