"""Each command's job, from files to outputs."""
