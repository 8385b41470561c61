"""Trees behind PCA or another projection, under `l0`."""
