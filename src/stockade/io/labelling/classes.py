"""From each sample's label, as written, to two classes and the samples that have neither."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools
from stockade._util.errors import InputError
from stockade._util.formatting import counted, listed, printable, quoted
from stockade._util.privacy import Quoting
from stockade.io.labelling.path_labels import is_malicious_name
from stockade.io.tables.roles import distinct_labels
from stockade.samples.dataset import Dataset
from stockade.samples.labels import malicious_label, spelling


@dataclass(frozen=True)
class Classes:
    """The samples' classes. `is_kept` has an entry for each one read, `is_malicious` if kept."""

    is_kept: Bools
    is_malicious: Bools
    malicious_label: str
    benign_label: str
    unlabelled: int

    def dataset(self, samples: Any, names: list[str], is_test: Any, **details: Any) -> Dataset:
        """The data set of the kept `samples` and `names`. `is_test` is for each one read."""
        return Dataset(
            samples,
            self.is_malicious,
            names,
            self.malicious_label,
            self.benign_label,
            unlabelled=self.unlabelled,
            is_test=np.asarray(is_test)[self.is_kept] if np.any(is_test) else None,
            **details,
        )

    def row_notes(self, origin: str) -> list[str]:
        """Say where the rows' labels came from, and how many rows have none."""
        notes = [
            f"Took the label from {origin}: {self.malicious_label} is malicious "
            f"and {self.benign_label} is benign."
        ]
        if self.unlabelled:
            notes.append(f"Left out {counted(self.unlabelled, 'row')} without a label.")
        return notes


def classes_of(column: Any, malicious: str | None, where: str, advice: str = "") -> Classes:
    """The classes in a series of labels. `where` opens an error; `advice` ends one on the count."""
    labels = distinct_labels(column)
    if not labels:
        raise InputError(f"{where}: no sample has a label{advice}")
    try:
        bad = spelling(malicious_label(labels.values(), malicious))
    except InputError as error:
        raise InputError(f"{where}: {error}{advice if len(labels) != 2 else ''}") from None
    [good] = labels.keys() - {bad}
    codes, values = pd.factorize(column)
    # A missing value has the code -1, and so picks the extra entry at the end.
    spellings = np.array([*map(spelling, values), ""], dtype=object)
    is_malicious = (spellings == bad)[codes]
    is_labelled = is_malicious | (spellings == good)[codes]
    written = printable(labels[bad]), printable(labels[good])
    return Classes(is_labelled, is_malicious[is_labelled], *written, int((~is_labelled).sum()))


def name_notes(
    labels: Sequence[str | None], names: Sequence[str], origin: str, sample: str, classes: str
) -> Iterator[str]:
    """Say which labels came from `origin`, and name each `sample` that has none of `classes`."""
    counts = [f"{label} ({count:,})" for label, count in Counter(filter(None, labels)).items()]
    yield f"Took the labels from {origin}: {listed(counts)}."
    if others := [name for name, label in zip(names, labels, strict=True) if not label]:
        left_out = f"Left out {counted(len(others), sample)} under no name that says {classes}"
        yield Quoting(left_out, f": {listed(others, 3)}", ".")


def classes_by_name(labels: Sequence[str | None], malicious: str | None, where: str) -> Classes:
    """The classes in labels that came from names, where `spam` and `junk` are the same class."""
    if malicious is not None and set(labels) == {"other"}:
        raise InputError(
            f"{where}: no file or folder has a name that matches --malicious {quoted(malicious)}; "
            "give one name or a pattern for one, and not a path"
        )
    commonest: dict[bool, str] = {}
    for label, _ in Counter(filter(None, labels)).most_common():
        commonest.setdefault(is_malicious_name(label), label)
    merged = {label: commonest[is_malicious_name(label)] for label in set(labels) if label}
    if malicious is None or is_malicious_name(malicious):
        malicious = commonest.get(True)
    advice = (
        "; give folders or files named ham and spam, or benign and malicious, "
        "or name the malicious one with --malicious"
    )
    return classes_of(pd.Series(labels, dtype=object).map(merged), malicious, where, advice)
