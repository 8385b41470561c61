"""From mail to a data set of texts, labelled by the names of folders and files, or by headers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from stockade._util.errors import InputError
from stockade.io.formats.mail import StoredMessage, discarded_note
from stockade.io.labelling.classes import classes_by_name, name_notes
from stockade.io.labelling.path_labels import (
    Names,
    is_inbox,
    is_malicious_name,
    labels_by_given_name,
    labels_by_name,
    telling_folder,
)
from stockade.io.options import Malicious, ReadOptions
from stockade.io.sources.files import Location
from stockade.mail.editing.message import message_around
from stockade.mail.stores import folders_of
from stockade.samples.dataset import Dataset
from stockade.samples.labels import AllBut


@dataclass(frozen=True)
class MailSample:
    """What a data set needs of a message, which is far less than its bytes.

    `sample` is None if it was discarded. `path` ends with the folder that its headers name, if any.
    """

    source: Location
    name: str
    sample: str | bytes | None
    path: Names

    @classmethod
    def of(cls, message: StoredMessage, options: ReadOptions) -> "MailSample":
        content, source = message.content, message.source
        if message.is_discarded:
            return cls(source, message.name, None, source.path)
        # Also for a filter, a message that cannot be parsed is refused here, by its name.
        sample: str | bytes = message.text
        if options.raw_mail:
            sample = message_around(content) if isinstance(content, str) else content
        folders = () if isinstance(content, str) else folders_of(content)
        path = (*source.path, *telling_folder(folders, options.malicious))
        return cls(source, message.name, sample, path)


def dataset_from_mail(mails: Sequence[MailSample], options: ReadOptions, where: str) -> Dataset:
    """Label the mails. Those that no name labels are counted and left out."""
    options.refuse_columns(where, "mail has no columns", can_drop=False)
    discarded = sum(mail.sample is None for mail in mails)
    mails = [mail for mail in mails if mail.sample is not None]
    if not mails:
        raise InputError(f"{where} holds no mail but what was deleted, moved or half delivered")
    paths = [mail.path for mail in mails]
    labels, warnings = _labels(paths, options.malicious)
    classes = classes_by_name(labels, paths, options.malicious, where)
    kept = list(compress(mails, classes.is_kept))
    by_header = any(mail.path != mail.source.path for mail in mails)
    origin = "the names of folders and files" + " and from Gmail's labels" * by_header
    notes = (
        "Took each mail whole, with its headers and attachments."
        if options.raw_mail
        else "Took each mail's subject and decoded body as its text, and no other header.",
        *name_notes(labels, [mail.name for mail in mails], origin, "mail", "ham or spam"),
        *([discarded_note(discarded)] if discarded else []),
    )
    samples, names = [mail.sample for mail in kept], [mail.name for mail in kept]
    is_test = [mail.source.is_test for mail in mails]
    return classes.dataset(samples, names, is_test, notes=notes, warnings=warnings)


def _labels(paths: list[Names], malicious: Malicious) -> tuple[list[str | None], tuple[str, ...]]:
    """Each label, and a warning if the inbox had to stand for ham."""
    labels = labels_by_name(paths, malicious)
    classes = {is_malicious_name(label) for label in set(labels) if label}
    if False in classes or isinstance(malicious, AllBut):
        return labels, ()
    # A real mailbox has a junk folder but none called ham.
    pairs = zip(labels, paths, strict=True)
    inboxed = [label or ("ham" if is_inbox(path) else None) for label, path in pairs]
    if not classes or inboxed == labels:
        return labels if malicious is None else labels_by_given_name(paths, malicious), ()
    return inboxed, ("No name says ham, so the inbox was taken as ham. Check that it has no spam.",)
