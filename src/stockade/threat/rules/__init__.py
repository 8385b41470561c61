"""Rules between columns: relations, derived columns and actions."""
