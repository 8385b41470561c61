"""Figures 4 and 5 of Zhang, Chan, Biggio, Yeung and Roli: backward elimination of PDF keys."""
