"""Figure 1 of Zhang, Chan, Biggio, Yeung and Roli: descent paths to the nearest evasion."""
