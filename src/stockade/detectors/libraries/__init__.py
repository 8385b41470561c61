"""What is particular to each model library."""
