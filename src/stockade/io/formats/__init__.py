"""One module for each format of table. Each parses a single file and knows nothing of labels."""
