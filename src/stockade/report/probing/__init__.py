"""The outputs of `stockade probe`."""
