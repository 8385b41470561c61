"""Figures 2 and 3 of Zhang, Chan, Biggio, Yeung and Roli: forward selection of words."""
