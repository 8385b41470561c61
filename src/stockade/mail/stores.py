"""What mail clients record about a stored message: that it is deleted, and its folders.

A sender can write any header. Thunderbird and Google Takeout put theirs above the `Received:`
lines, where no sender can, so they count only there.
"""

import csv
import re
from collections.abc import Sequence
from os.path import isdir
from pathlib import PurePath

from stockade.mail.charsets import decoded_text
from stockade.mail.headers import decode_words, header_length

# Windows forbids Maildir's colon, and each program puts something else in its place.
_MAILDIR_TRASHED = re.compile(r"(?:[^\sa-zA-Z0-9]|%3[aA])2,[DFPRS]*T[DFPRSa-z]*(?:,|$)")
_MAILDIR_NAME = re.compile(r"\d{9,}[._].")
_MH_REMOVED = re.compile(r"[,#]\d+")
_ONE_MESSAGE_FILE = re.compile(r"\d+|.*\.eml", re.I)

_STORE_FIELD = re.compile(
    rb"\n(x-(?:mozilla-status2?|gmail-labels|status|evolution|imap)):(.*(?:\n[ \t].*)*)", re.I
)
_RECEIVED = re.compile(rb"\nreceived:", re.I)
_WRITTEN_ON_TOP = (b"x-mozilla-status", b"x-mozilla-status2", b"x-gmail-labels")
_HEX_FLAGS = re.compile(rb"(?:\w+-)?([0-9a-fA-F]+)\b")
_MOZILLA_EXPUNGED, _MOZILLA_IMAP_DELETED, _EVOLUTION_DELETED = 0x8, 0x200000, 0x2
_PLACEHOLDER_SUBJECT = b"\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA"

# Takeout writes Gmail's own labels in the account's language. Most languages keep "Spam".
_TRANSLATIONS = {
    "Inbox": "posteingang,boîte de réception,recibidos,posta in arrivo,caixa de entrada,postvak in,"
    "odebrane,doručené,doručená pošta,inkorgen,indbakke,innboks,gelen kutusu,входящие,вхідні,"
    "受信トレイ,收件箱,收件匣,받은편지함",
    "Trash": "bin,papierkorb,corbeille,papelera,cestino,lixeira,prullenbak,kosz,корзина,ゴミ箱",
    "Spam": "skräppost,søppelpost,roskaposti,спам,迷惑メール,垃圾邮件,垃圾郵件,스팸함",
}
_IN_ENGLISH = {name: label for label, names in _TRANSLATIONS.items() for name in names.split(",")}


def is_discarded(path: Sequence[str], message: bytes) -> bool:
    """Whether a message at `path`, a sequence of names, is deleted, moved away or half delivered.

    So is the placeholder in which UW IMAP and Dovecot keep an mbox's counters.
    """
    name, folder = path[-1], "".join(path[-2:-1])
    if _MAILDIR_TRASHED.search(name) or _MH_REMOVED.fullmatch(name):
        return True
    if folder == "tmp" and _is_in_maildir(PurePath(*path)):
        return True
    if not (fields := _store_fields(message)):
        return False
    if any(field in fields for field in _WRITTEN_ON_TOP):
        return bool(
            _flags(fields.get(b"x-mozilla-status")) & _MOZILLA_EXPUNGED
            or _flags(fields.get(b"x-mozilla-status2")) & _MOZILLA_IMAP_DELETED
        )
    # The other marks stand among the sender's headers, and clients obey them only in an mbox.
    if folder in ("cur", "new") or _ONE_MESSAGE_FILE.fullmatch(name):
        return False
    return bool(
        re.fullmatch(rb"[AFT$ ]*D[AFT$ ]*", fields.get(b"x-status", b""))
        or _flags(fields.get(b"x-evolution")) & _EVOLUTION_DELETED
        or (b"x-imap" in fields and _PLACEHOLDER_SUBJECT in b"\n" + message)
    )


def folders_of(message: bytes) -> tuple[str, ...]:
    """The Gmail labels of a message from Google Takeout, the usual ones in English."""
    value = _store_fields(message).get(b"x-gmail-labels")
    if not value:
        return ()
    # One encoded word may hold several labels, with their commas and quotes.
    line = decode_words(decoded_text(value))[: csv.field_size_limit()]
    labels = filter(None, map(str.strip, next(csv.reader([line], skipinitialspace=True))))
    return tuple(_IN_ENGLISH.get(label.lower(), label) for label in labels)


def _is_in_maildir(path: PurePath) -> bool:
    # What lies beside a folder in an archive is unknown, so there the file's name decides.
    if isdir(path.parent):  # noqa: PTH112
        return isdir(path.parent.with_name("cur"))  # noqa: PTH112
    return _MAILDIR_NAME.match(path.name) is not None


def _store_fields(message: bytes) -> dict[bytes, bytes]:
    """The headers that clients write, by lower-case name, without those that are the sender's."""
    # Most messages have none, and this is quicker than finding where their headers end.
    if not _STORE_FIELD.search(b"\n" + message):
        return {}
    head = b"\n" + message[: header_length(message)]
    received = _RECEIVED.search(head)
    fields: dict[bytes, bytes] = {}
    for field in _STORE_FIELD.finditer(head):
        name, value = field[1].lower(), field[2].strip()
        if name == b"x-imap" and received:  # A placeholder was never delivered.
            continue
        if name not in _WRITTEN_ON_TOP:
            fields[name] = value
        elif not received or field.start() < received.start():
            fields.setdefault(name, value)
    return fields


def _flags(value: bytes | None) -> int:
    """The bits in a hexadecimal value. Evolution puts the message's number and a dash first."""
    found = _HEX_FLAGS.match(value or b"")
    return int(found[1], 16) if found else 0
