"""A classifier that scores a text by its worst passage."""
