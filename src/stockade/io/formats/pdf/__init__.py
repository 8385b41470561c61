"""Counts the keywords in PDFs, in a process of its own."""
