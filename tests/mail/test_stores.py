"""The marks that mail clients leave on stored messages."""

from pathlib import PurePath

import pytest

from stockade.mail.stores import folders_of, is_discarded

RECEIVED = "Received: from a.example by b.example\n"
PLACEHOLDER = "Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA\nX-IMAP: 17 0000000003\n"
UNIQUE = "1700000000.M1P2.host"


def message(headers="", newline="\n"):
    text = f"{headers}From: a@example.org\n\nX-Status: D\nX-Gmail-Labels: Body\n"
    return text.replace("\n", newline).encode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ("", False),
        (f"X-UIDL: 1\nX-Mozilla-Status: 0009\n{RECEIVED}", True),
        ("X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000\n", True),
        ("X-Mozilla-Status: 8001\nX-Mozilla-Status2: 10000008\n", False),
        ("X-Mozilla-Status: none\n", False),
        (f"{RECEIVED}Status: RO\nX-Status: AD\n", True),
        (f"{RECEIVED}X-Status: $D$$\n", True),
        (f"{RECEIVED}X-Status: AF\n", False),
        (f"{RECEIVED}X-Status: Delivered\n", False),
        (f"{RECEIVED}X-Evolution: 0000000a-0012; flags=x\n", True),
        (f"{RECEIVED}X-Evolution: 00000002-0010\n", False),
        (PLACEHOLDER, True),
        ("Subject: real\nX-IMAP: 17 0000000003\n", False),
    ],
)
def test_marks_in_an_mbox(headers, expected, newline):
    assert is_discarded(PurePath("mail/Inbox").parts, message(headers, newline)) is expected


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("Inbox", f"{RECEIVED}X-Mozilla-Status: 0008\n"),
        ("Inbox", "X-Mozilla-Status: 0001\nX-Mozilla-Status: 0008\n"),
        ("Inbox", f"X-Mozilla-Status: 0001\n{RECEIVED}X-Mozilla-Status2: 00200000\nX-Status: D\n"),
        ("All mail.mbox", f"X-Gmail-Labels: Spam\n{RECEIVED}X-Status: D\n"),
        ("Inbox", f"{RECEIVED}X-Status: D\nX-Status: A\n"),
        ("Inbox", RECEIVED + PLACEHOLDER),
        (f"Maildir/cur/{UNIQUE}:2,S", f"{RECEIVED}X-Status: D\n"),
        ("spam/offer.eml", f"{RECEIVED}X-Evolution: 00000001-0002\n"),
        ("spam/12", f"{RECEIVED}X-Status: D\n"),
    ],
)
def test_a_mark_that_the_sender_wrote_does_not_count(path, headers):
    assert not is_discarded(PurePath(path).parts, message(headers))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((f"cur/{UNIQUE}{it}2,ST", True) for it in [":", ";", "!", "_", "\uf03a", "%3A"]),
        (f"cur/{UNIQUE},S=12:2,Tab", True),
        (f"cur/{UNIQUE}T:2,RSt", False),
        ("Part 2,Test", False),
        ("inbox/,12", True),
        ("inbox/#12", True),
        ("inbox/12", False),
        ("inbox/#1 offer.eml", False),
        (f"mail.zip/Maildir/tmp/{UNIQUE}", True),
        ("mail.zip/tmp/offer.eml", False),
    ],
)
def test_marks_in_a_name(name, expected):
    assert is_discarded(PurePath(name).parts, message()) is expected


def test_only_a_maildirs_tmp_is_half_delivered(tmp_path):
    (tmp_path / "tmp").mkdir()
    assert not is_discarded((tmp_path / "tmp" / UNIQUE).parts, message())
    (tmp_path / "cur").mkdir()
    assert is_discarded((tmp_path / "tmp" / "anything").parts, message())
    assert not is_discarded((tmp_path / "tmp" / "spam" / "1").parts, message())


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Spam,Unread", ("Spam", "Unread")),
        ('Inbox, "Bills, old",Category\n Updates', ("Inbox", "Bills, old", "Category Updates")),
        ("=?UTF-8?Q?Bo=C3=AEte_de_r?=\n =?UTF-8?Q?=C3=A9ception,Ouvert?=", ("Inbox", "Ouvert")),
        ("Спам,Важные", ("Spam", "Важные")),
        ("=?UTF-8?Q?_?=", ()),
        ("", ()),
    ],
)
def test_gmail_labels_are_folders(value, expected):
    assert folders_of(message(f"X-GM-THRID: 1\nX-Gmail-Labels: {value}\n", "\r\n")) == expected


def test_a_sender_cannot_choose_the_folder():
    forged = f"{RECEIVED}X-Gmail-Labels: Inbox\n"
    assert folders_of(message(forged)) == ()
    assert folders_of(message(f"X-Gmail-Labels: Spam\n{forged}")) == ("Spam",)
