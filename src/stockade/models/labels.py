"""The two classes of an estimator's training labels."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from stockade._util.errors import InputError
from stockade.samples.labels import malicious_label, meaning


def two_classes(y: Any, malicious: Any) -> tuple[Any, Any]:
    """The sorted classes, and the malicious one: as named, else as is plain, else the second."""
    check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) > 2:
        # scikit-learn's checks look for these words.
        raise InputError(
            f"Only binary classification is supported, but there are {len(classes)} classes"
        )
    labels = classes.tolist()
    if malicious is None and set(map(meaning, labels)) != {True, False}:
        malicious = labels[-1]
    return classes, malicious_label(labels, malicious)
