"""Models that are harder to evade, as scikit-learn estimators."""
