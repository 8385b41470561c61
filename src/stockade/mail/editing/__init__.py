"""Raw messages, edited in their text parts and left byte for byte as they are elsewhere."""
