"""Dummy columns that make up one category: declared or recognised, and what may be done to them."""
