"""Files to samples and labels."""
