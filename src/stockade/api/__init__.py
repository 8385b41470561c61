"""`audit` and `harden`. They sit above `report`, so that their results can present themselves."""
