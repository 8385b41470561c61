"""From PDFs to a table of keyword counts, labelled by the names of their folders and files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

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
    paths, names = [pdf.source.path for pdf in pdfs], [pdf.source.name for pdf in pdfs]
    labels = labels_by_name(paths, options.malicious)
    if options.malicious is not None and all(map(is_malicious_name, filter(None, labels))):
        labels = labels_by_given_name(paths, options.malicious)
    classes = classes_by_name(labels, paths, options.malicious, where)
    labelled = list(compress(pdfs, classes.is_kept))
    classes, warnings = _without_unreadable(classes, pdfs, where)
    kept = list(compress(pdfs, classes.is_kept))
    is_test = [pdf.source.is_test for pdf in pdfs]
    if any(is_test) and not any(pdf.source.is_test for pdf in kept):
        raise InputError(f"{where}: none of the --test PDFs is both labelled and readable")
    keywords = [pdf.keywords for pdf in kept]
    common = common_keywords([pdf.keywords for pdf in kept if not pdf.source.is_test])
    table = count_table(keywords, sorted({*common, *inputs} - {*options.drop}))
    notes = [
        f"Counted the keywords in each PDF, such as /JavaScript, up to {COUNT_CAP} of a kind.",
        "Without --threat, the attacker can only add keywords, at a cost of 1 each "
        f"(norm l1, direction up, step 1, from 0 to {COUNT_CAP}).",
        *name_notes(labels, names, "the names of folders and files", "PDF", "benign or malicious"),
    ]
    if options.drop:
        notes.append(f"Left out {quoted_list(options.drop)}, as asked.")
    if absent := _absent(inputs, kept):
        count = counted(len(absent), "keyword")
        notes.append(f"Gave the model 0 for {count} that no PDF has: {quoted_list(absent)}.")
    return classes.dataset(
        table,
        [pdf.source.name for pdf in kept],
        is_test,
        notes=(*notes, *_loss_notes(labelled, _NAMED_LOSSES)),
        warnings=(*warnings, *giveaway_warnings(table, classes.is_malicious)),
        unreadable=len(labelled) - len(kept),
        keywords=keywords,
        dropped=frozenset(options.drop),
    )


def check_pdf_options(options: ReadOptions, inputs: Sequence[str], where: str) -> None:
    options.refuse_columns(where, "PDFs have no columns")
    if others := [name for name in inputs if not is_keyword(name)]:
        raise InputError(
            f"{where}: PDFs give counts of keywords such as '/JavaScript', but the model reads "
            f"{quoted_list(others)}; give the table that its own feature extractor makes"
        )
    if clash := {*options.drop} & {*inputs}:
        raise InputError(f"{where}: cannot --drop {quoted_list(sorted(clash))}, which is needed")


def _without_unreadable(
    classes: Classes, pdfs: Sequence[Pdf], where: str
) -> tuple[Classes, list[str]]:
    """The classes of the PDFs that were read in full, and a warning if there are others."""
    is_read = np.array([pdf.fault is None for pdf in pdfs])
    shares = []
    for is_malicious, label in ((True, classes.malicious_label), (False, classes.benign_label)):
        members = np.flatnonzero(classes.is_kept)[classes.is_malicious == is_malicious]
        if not is_read[members].any():
            losses = " ".join(_loss_notes([pdfs[at] for at in members], most=3))
            raise InputError(f"{where}: no PDF labelled {label} could be read. {losses}")
        shares.append(f"{(~is_read[members]).sum():,} of {len(members):,}")
    stays = is_read[classes.is_kept]
    warning = (
        f"Could not read {shares[0]} malicious and {shares[1]} benign PDFs. The figures leave "
        "them out, which may bias them: malware is often malformed on purpose."
    )
    read = replace(
        classes, is_kept=classes.is_kept & is_read, is_malicious=classes.is_malicious[stays]
    )
    return read, [] if stays.all() else [warning]


def _absent(keywords: Sequence[str], pdfs: Sequence[Pdf]) -> list[str]:
    return [it for it in keywords if not any(it in pdf.keywords for pdf in pdfs)]


def _loss_notes(pdfs: list[Pdf], most: int) -> Iterator[str]:
    names = defaultdict(list)
    for pdf in pdfs:
        if pdf.fault:
            names[pdf.fault].append(pdf.source.name)
    for fault, lost in names.items():
        yield Quoting(
            f"Left out {counted(len(lost), 'PDF')} ({fault})", f": {listed(lost, most)}", "."
        )
