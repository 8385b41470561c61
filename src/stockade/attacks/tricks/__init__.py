"""Tries the tricks that rewrite a whole message on the user's model. See `attack.try_tricks`."""
