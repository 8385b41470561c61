"""The search among defences behind `harden`."""
