"""One module for each format, listed in `catalogue`. Each parses one file into batches."""
