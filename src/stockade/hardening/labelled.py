"""Samples and labels from Python, in the form in which files are read."""

from typing import Any

from scipy import sparse

from stockade.evaluation.labelling import Labels
from stockade.samples.containers import with_empty_texts
from stockade.samples.dataset import Dataset
from stockade.samples.summary import DataSummary
from stockade.threat.containers.wrapping import container_of


def labelled_dataset(X: Any, y: Any, malicious: Any) -> tuple[Dataset, DataSummary]:
    """The samples as a data set, whose labels keep their type, and the counts of its classes."""
    table = container_of(X)
    X, labels = with_empty_texts(table.raw, table.texts), Labels.of(y, len(table), malicious)
    data = Dataset(
        samples=X.tocsr() if sparse.issparse(X) else X,
        is_malicious=labels.is_malicious,
        names=[""] * len(table),
        malicious_label=labels.malicious,
        benign_label=labels.benign,
        text_columns=tuple(table.name(column) for column in table.texts),
    )
    count = int(labels.is_malicious.sum())
    return data, DataSummary(len(data), count, len(data) - count)
