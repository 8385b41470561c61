"""What the cells and columns of a table mean."""
