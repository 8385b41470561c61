"""Model files: saving, loading, and what may be trusted in them."""
