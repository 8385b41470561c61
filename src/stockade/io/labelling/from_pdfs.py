"""From PDFs to a table of keyword counts, labelled by the names of their folders and files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from stockade._util.arrays import Bools
from stockade._util.errors import InputError
from stockade._util.formatting import counted, listed, quoted, quoted_list
from stockade._util.privacy import Quoting
from stockade.io.formats.pdf.parser import Pdf
from stockade.io.labelling.classes import Classes, classes_by_name, name_notes
from stockade.io.labelling.giveaways import giveaway_warnings
from stockade.io.labelling.path_labels import (
    is_malicious_name,
    labels_by_given_name,
    labels_by_name,
)
from stockade.io.options import ReadOptions
from stockade.samples.dataset import Dataset
from stockade.samples.keywords import COUNT_CAP, common_keywords, count_table, is_keyword

_NAMED_LOSSES = 100


def dataset_from_pdfs(
    pdfs: Sequence[Pdf], options: ReadOptions, inputs: Sequence[str], where: str
) -> Dataset:
    """Label the PDFs, and count at least the keywords that are a model's `inputs`.

    Those that no name labels, and those that were not read in full, are counted and left out.
    """
    check_pdf_options(options, inputs, where)
    if absent := _absent(options.drop, pdfs):
        raise InputError(
            f"{where}: no PDF has the keyword {quoted(absent[0])} to --drop; "
            "write it with its slash and case, as in /JavaScript"
        )
    labels = _labels(pdfs, options.malicious)
    classes = classes_by_name(labels, options.malicious, where)
    labelled = list(compress(pdfs, classes.is_labelled))
    is_read = np.array([pdf.fault is None for pdf in labelled])
    _require_both_classes(labelled, classes, is_read, where)
    kept, is_malicious = list(compress(labelled, is_read)), classes.is_malicious[is_read]
    keywords = [pdf.keywords for pdf in kept]
    is_test = np.array([pdf.source.is_test for pdf in kept])
    if any(pdf.source.is_test for pdf in pdfs) and not is_test.any():
        raise InputError(f"{where}: none of the --test PDFs is both labelled and readable")
    table = count_table(keywords, _columns(kept, options, inputs))
    return Dataset(
        samples=table,
        is_malicious=is_malicious,
        names=[pdf.source.name for pdf in kept],
        malicious_label=classes.malicious_label,
        benign_label=classes.benign_label,
        notes=(
            *_notes(pdfs, labels),
            *_column_notes(kept, options, inputs),
            *_loss_notes(labelled),
        ),
        warnings=(*_loss_warnings(classes, is_read), *giveaway_warnings(table, is_malicious)),
        unlabelled=classes.unlabelled,
        is_test=is_test if is_test.any() else None,
        unreadable=len(labelled) - len(kept),
        keywords=keywords,
        dropped=frozenset(options.drop),
    )


def check_pdf_options(options: ReadOptions, inputs: Sequence[str], where: str) -> None:
    if (options.label or options.text) and not options.is_shared:
        raise InputError(f"{where}: PDFs have no columns for --label or --text to choose")
    if others := [name for name in inputs if not is_keyword(name)]:
        raise InputError(
            f"{where}: PDFs give counts of keywords such as '/JavaScript', but the model reads "
            f"{quoted_list(others)}; give the table that its own feature extractor makes"
        )
    if clash := {*options.drop} & {*inputs}:
        raise InputError(f"{where}: cannot --drop {quoted_list(sorted(clash))}, which is needed")


def _labels(pdfs: Sequence[Pdf], malicious: str | None) -> list[str | None]:
    paths = [pdf.source.path for pdf in pdfs]
    labels = labels_by_name(paths, malicious)
    if malicious is not None and all(map(is_malicious_name, filter(None, labels))):
        return labels_by_given_name(paths, malicious)
    return labels


def _require_both_classes(
    labelled: list[Pdf], classes: Classes, is_read: Bools, where: str
) -> None:
    for is_malicious, label in ((True, classes.malicious_label), (False, classes.benign_label)):
        members = classes.is_malicious == is_malicious
        if not is_read[members].any():
            losses = " ".join(_loss_notes(list(compress(labelled, members)), most=3))
            raise InputError(f"{where}: no PDF labelled {label} could be read. {losses}")


def _columns(kept: list[Pdf], options: ReadOptions, inputs: Sequence[str]) -> list[str]:
    common = common_keywords([pdf.keywords for pdf in kept if not pdf.source.is_test])
    return sorted({*common, *inputs} - {*options.drop})


def _absent(keywords: Sequence[str], pdfs: Sequence[Pdf]) -> list[str]:
    return [it for it in keywords if not any(it in pdf.keywords for pdf in pdfs)]


def _notes(pdfs: Sequence[Pdf], labels: list[str | None]) -> Iterator[str]:
    yield f"Counted the keywords in each PDF, such as /JavaScript, up to {COUNT_CAP} of a kind."
    yield (
        "Without --threat, the attacker can only add keywords, at a cost of 1 each "
        f"(norm l1, direction up, step 1, from 0 to {COUNT_CAP})."
    )
    names, origin = [pdf.source.name for pdf in pdfs], "the names of folders and files"
    yield from name_notes(labels, names, origin, "PDF", "benign or malicious")


def _column_notes(kept: list[Pdf], options: ReadOptions, inputs: Sequence[str]) -> Iterator[str]:
    if options.drop:
        yield f"Left out {quoted_list(options.drop)}, as asked."
    if absent := _absent(inputs, kept):
        yield (
            f"Gave the model 0 for {counted(len(absent), 'keyword')} that no PDF has: "
            f"{quoted_list(absent)}."
        )


def _loss_notes(pdfs: list[Pdf], most: int = _NAMED_LOSSES) -> Iterator[str]:
    names = defaultdict(list)
    for pdf in pdfs:
        if pdf.fault:
            names[pdf.fault].append(pdf.source.name)
    for fault, lost in names.items():
        yield Quoting(
            f"Left out {counted(len(lost), 'PDF')} ({fault})", f": {listed(lost, most)}", "."
        )


def _loss_warnings(classes: Classes, is_read: Bools) -> Iterator[str]:
    if not is_read.all():
        malicious, benign = (
            f"{(members & ~is_read).sum():,} of {members.sum():,}"
            for members in (classes.is_malicious, ~classes.is_malicious)
        )
        yield (
            f"Could not read {malicious} malicious and {benign} benign PDFs. The figures leave "
            "them out, which may bias them: malware is often malformed on purpose."
        )
