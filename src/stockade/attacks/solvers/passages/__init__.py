"""Word changes against a model that scores a text by its worst passage."""
