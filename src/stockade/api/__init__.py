"""The public functions whose results can draw themselves."""
