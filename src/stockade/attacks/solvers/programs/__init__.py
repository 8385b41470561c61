"""The rules between columns as a small program for each sample, which solvers add to."""
