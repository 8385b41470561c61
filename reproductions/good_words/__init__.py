"""SVM, logistic regression and the four MILR splits, under good words and an informed attack."""
