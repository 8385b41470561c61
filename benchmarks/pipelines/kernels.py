"""Support vector machines with curved kernels."""

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM

from benchmarks.pipelines.case import Case


def rbf(X, y):
    return make_pipeline(StandardScaler(), SVC()).fit(X, y)


def polynomial(X, y):
    return make_pipeline(StandardScaler(), SVC(kernel="poly", coef0=1)).fit(X, y)


def one_class(X, y):
    return make_pipeline(StandardScaler(), OneClassSVM(nu=0.1)).fit(X[y == 0])


CASES = [
    *(Case("RBF SVM", rbf, norm=norm) for norm in ("l0", "l1", "l2")),
    Case("Polynomial SVM", polynomial, norm="l1"),
    Case("One-class SVM", one_class, norm="l1", benign=1),
]
