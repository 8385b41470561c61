"""Multiple-instance logistic regression: the estimator, its bags and their likelihood."""
