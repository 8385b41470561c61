"""Evasion of votes, bags, calibrations over folds and stacks, as one problem."""
