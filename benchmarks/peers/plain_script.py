"""Reads a mail archive, vectorises three quarters of it and fits our two models. No more."""

import sys
import tarfile

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC

texts, labels = [], []
with tarfile.open(sys.argv[1], "r|*") as archive:
    for member in archive:
        if member.isfile() and ("/ham/" in member.name or "/spam/" in member.name):
            texts.append(archive.extractfile(member).read().decode("latin-1"))
            labels.append("/spam/" in member.name)

texts, _, labels, _ = train_test_split(texts, labels, random_state=0)
X = CountVectorizer(binary=True, max_features=30_000).fit_transform(texts)
LinearSVC(C=0.1, tol=0.01).fit(X, labels)
LogisticRegression(solver="liblinear", dual=True, tol=0.1).fit(X, labels)
