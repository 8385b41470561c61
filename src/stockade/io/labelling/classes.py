"""From each sample's label, as written, to two classes and the samples that have neither."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools
from stockade._util.errors import InputError
from stockade._util.formatting import counted, listed, printable, quoted
from stockade._util.privacy import Quoting
from stockade.io.labelling.path_labels import Names, are_named, is_malicious_name
from stockade.io.options import Malicious
from stockade.io.tables.roles import distinct_labels
from stockade.samples.dataset import Dataset
from stockade.samples.labels import AllBut, malicious_label, spelling


@dataclass(frozen=True)
class Classes:
    """The samples' classes. `is_kept` has an entry for each one read, `is_malicious` if kept."""

    is_kept: Bools
    is_malicious: Bools
    malicious_label: str
    benign_label: str
    unlabelled: int
    all_but: AllBut | None = None

    def dataset(self, samples: Any, names: list[str], is_test: Any, **details: Any) -> Dataset:
        """The data set of the kept `samples` and `names`. `is_test` is for each one read."""
        return Dataset(
            samples,
            self.is_malicious,
            names,
            self.malicious_label,
            self.benign_label,
            unlabelled=self.unlabelled,
            all_but=self.all_but,
            is_test=np.asarray(is_test)[self.is_kept] if np.any(is_test) else None,
            **details,
        )

    def row_notes(self, origin: str) -> list[str]:
        """Say where the rows' labels came from, and how many rows have none."""
        named, are = self.all_but or AllBut(()), []
        for name, is_malicious in ((self.malicious_label, True), (self.benign_label, False)):
            its = sorted(
                printable(it) for it in named.in_data if named.includes(it) == is_malicious
            )
            are.append(f"{listed(its)} are" if its[1:] else f"{name} is")
        notes = [f"Took the label from {origin}: {are[0]} malicious and {are[1]} benign."]
        if self.unlabelled:
            notes.append(f"Left out {counted(self.unlabelled, 'row')} without a label.")
        return notes


def classes_of(column: Any, malicious: Malicious, where: str, advice: str = "") -> Classes:
    """The classes in a series of labels. `where` opens an error; `advice` ends one on the count."""
    named = malicious.benign if isinstance(malicious, AllBut) else ()
    labels = distinct_labels(column, named)
    if not labels:
        raise InputError(f"{where}: no sample has a label{advice}")
    try:
        benign = named or {*labels.values()} - {malicious_label(labels.values(), malicious)}
        all_but = AllBut(tuple(benign), tuple(labels.values()))
        bad, good = map(printable, all_but.two_names())
    except InputError as error:
        raise InputError(f"{where}: {error}{advice if len(labels) != 2 else ''}") from None
    codes, values = pd.factorize(column)
    # A missing value has the code -1, and so picks the extra entry at the end.
    spellings = np.array([*map(spelling, values), ""], dtype=object)
    is_kept = np.isin(spellings, list(labels))[codes]
    is_malicious = np.isin(spellings, list(filter(all_but.includes, labels)))[codes][is_kept]
    unlabelled = int((~is_kept).sum())
    return Classes(is_kept, is_malicious, bad, good, unlabelled, all_but if named else None)


def name_notes(
    labels: Sequence[str | None], names: Sequence[str], origin: str, sample: str, classes: str
) -> Iterator[str]:
    """Say which labels came from `origin`, and name each `sample` that has none of `classes`."""
    counts = [f"{label} ({count:,})" for label, count in Counter(filter(None, labels)).items()]
    yield f"Took the labels from {origin}: {listed(counts)}."
    if others := [name for name, label in zip(names, labels, strict=True) if not label]:
        left_out = f"Left out {counted(len(others), sample)} under no name that says {classes}"
        yield Quoting(left_out, f": {listed(others, 3)}", ".")


def classes_by_name(
    labels: Sequence[str | None], paths: Sequence[Names], malicious: Malicious, where: str
) -> Classes:
    """The classes in labels that came from `paths`, where `spam` and `junk` are the same class."""
    if isinstance(malicious, AllBut):
        if unknown := [it for it in malicious.benign if not any(are_named(paths, it))]:
            raise _no_such_name(f"--benign {quoted(unknown[0])}", where)
        advice = "; every file is under a name that --benign gives"
        classes = classes_of(pd.Series(labels, dtype=object), None, where, advice)
        return replace(classes, all_but=malicious)
    if malicious is not None and set(labels) == {"other"}:
        raise _no_such_name(f"--malicious {quoted(malicious)}", where)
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


def _no_such_name(option: str, where: str) -> InputError:
    return InputError(
        f"{where}: no file or folder has a name that matches {option}; "
        "give one name or a pattern for one, and not a path"
    )
