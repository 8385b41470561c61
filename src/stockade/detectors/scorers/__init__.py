"""Scores and verdicts from each kind of model: an estimator, a function or a mail filter."""
