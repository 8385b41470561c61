"""Samples and labels from Python, in the form in which files are read."""

from typing import Any

import numpy as np
from scipy import sparse

from stockade.evaluation.labelling import Labels
from stockade.samples.containers import with_empty_texts
from stockade.samples.dataset import Dataset
from stockade.samples.groups import group_numbers
from stockade.samples.summary import DataSummary
from stockade.samples.weights import class_wise_weights
from stockade.threat.containers.wrapping import container_of


def labelled_dataset(
    X: Any, y: Any, malicious: Any, groups: Any = None, sample_weight: Any = None
) -> tuple[Dataset, DataSummary]:
    """The samples as a data set, whose labels keep their type, and the counts of its classes.

    Samples of weight 0 are counted, and left out.
    """
    table = container_of(X)
    X, labels = with_empty_texts(table.raw, table.texts), Labels.of(y, len(table), malicious)
    weights = class_wise_weights(sample_weight, labels.is_malicious)
    data = Dataset(
        samples=X.tocsr() if sparse.issparse(X) else X,
        is_malicious=labels.is_malicious,
        names=[""] * len(table),
        malicious_label=labels.malicious,
        benign_label=labels.benign,
        all_but=labels.all_but,
        text_columns=tuple(table.name(column) for column in table.texts),
        groups=None if groups is None else group_numbers(groups, len(table)),
        weights=None if np.isin(weights, (0, 1)).all() else weights,
    )
    count = int(labels.is_malicious.sum())
    summary = DataSummary(len(data), count, len(data) - count)
    return data if weights.all() else data.take(np.flatnonzero(weights)), summary
