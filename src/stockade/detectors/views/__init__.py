"""The inside of each family of models, as solvers need it."""
