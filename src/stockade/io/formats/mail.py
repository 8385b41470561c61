"""From mail files to a data set of texts, labelled by the names of their folders and files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from stockade._util.errors import InputError
from stockade._util.formatting import counted, listed
from stockade._util.privacy import Quoting
from stockade.io.labelling.classes import classes_by_name
from stockade.io.labelling.path_labels import (
    is_inbox,
    is_malicious_name,
    labels_by_given_name,
    labels_by_name,
)
from stockade.io.options import ReadOptions
from stockade.io.sources.files import File, Location
from stockade.mail.editing.message import message_around
from stockade.mail.parsing import mail_text, split_messages
from stockade.samples.dataset import Dataset


@dataclass(frozen=True)
class StoredMessage:
    """One message's text, the file that it came from, and what to call it."""

    source: Location
    name: str
    text: str
    raw: bytes | None = None


def read_mail(file: File, keeps_raw: bool = False) -> list[StoredMessage]:
    """Parse one file: a message or an mbox."""
    messages = split_messages(file.data)
    mails = []
    for number, raw in enumerate(messages, 1):
        name = file.source.name + (f", message {number}" if len(messages) > 1 else "")
        mails.append(
            StoredMessage(file.source, name, mail_text(raw, name), raw if keeps_raw else None)
        )
    return mails


def dataset_from_mail(mails: Sequence[StoredMessage], options: ReadOptions, where: str) -> Dataset:
    """Label the mails. Those that no name labels are counted and left out."""
    check_mail_options(options, where)
    labels, warnings = _labels(mails, options.malicious)
    classes = classes_by_name(labels, options.malicious, where)
    kept = list(compress(mails, classes.is_labelled))
    counts = [f"{label} ({count:,})" for label, count in Counter(filter(None, labels)).items()]
    notes = [
        "Took each mail whole, with its headers and attachments."
        if options.raw_mail
        else "Took each mail's subject and decoded body as its text, and no other header.",
        f"Took the labels from the names of folders and files: {listed(counts)}.",
    ]
    if others := [mail.name for mail in compress(mails, ~classes.is_labelled)]:
        notes.append(
            Quoting(
                f"Left out {counted(len(others), 'mail')} under no name that says ham or spam",
                f": {listed(others, 3)}",
                ".",
            )
        )
    has_test = any(mail.source.is_test for mail in mails)
    return Dataset(
        samples=[_raw(mail) if options.raw_mail else mail.text for mail in kept],
        is_malicious=classes.is_malicious,
        names=[mail.name for mail in kept],
        malicious_label=classes.malicious_label,
        benign_label=classes.benign_label,
        notes=tuple(notes),
        warnings=warnings,
        unlabelled=classes.unlabelled,
        is_test=np.array([mail.source.is_test for mail in kept]) if has_test else None,
    )


def check_mail_options(options: ReadOptions, where: str) -> None:
    if (options.label or options.text or options.drop) and not options.is_shared:
        raise InputError(f"{where}: mail has no columns for --label, --text or --drop to choose")


def _raw(mail: StoredMessage) -> bytes:
    return mail.raw or message_around(mail.text)


def _labels(
    mails: Sequence[StoredMessage], malicious: str | None
) -> tuple[list[str | None], tuple[str, ...]]:
    paths = [mail.source.path for mail in mails]
    labels = labels_by_name(paths, malicious)
    classes = {is_malicious_name(label) for label in set(labels) if label}
    if False in classes:
        return labels, ()
    has_inbox = any(is_inbox(path) for it, path in zip(labels, paths, strict=True) if not it)
    if not (classes and has_inbox):
        return labels if malicious is None else labels_by_given_name(paths, malicious), ()
    # A real mailbox has a junk folder but none called ham.
    labels = [
        it or ("ham" if is_inbox(path) else None) for it, path in zip(labels, paths, strict=True)
    ]
    return labels, ("No name says ham, so the inbox was taken as ham. Check that it has no spam.",)
