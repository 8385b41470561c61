"""The user's own model as the baseline of hardening."""
