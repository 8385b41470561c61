"""Malformed messages on which an edit once went astray."""

import pytest

from stockade.mail.editing.message import RawMail
from stockade.mail.parsing import mail_text

MULTIPART = b"From: a\nContent-Type: multipart/mixed; boundary=b\n"
MESSAGES = {
    "broken header in a part": MULTIPART + b"\n--b\nContent-Transfer\n\ncheap\n--b--\n",
    "broken header after a CR": b'From: a\nContent-\r"\n\ncheap',
    "broken header after the subject": b"Subject: a\nContent-\n\ncheap",
    "no semicolon after the type": b"From: a\nContent-Type: text/html charset=utf-8\n\ncheap",
    "not the UTF-8 that it claims": b"From: a\nContent-Type: text/plain; charset=utf-8\n"
    b"Content-Transfer-Encoding: 8bit\n\ncaf\xe9",
    "UTF-16 that does not say so": b"From: a\nContent-Transfer-Encoding: base64\n\n//5oAGkA",
    "UTF-16 that is cut short": b"From: a\nContent-Transfer-Encoding: base64\n\n//5oAGk=",
    "no empty line": b"From: a\nContent-Transfer-Encoding: quoted-printable\n\0:",
    "no empty line before the parts": MULTIPART + b"--b\ncheap\n\nmore\n--b--\n",
    "only a closing boundary": MULTIPART + b"\ncheap\n--b--\n",
    "a closing boundary and no empty line": MULTIPART + b"-\n\n--b--",
    "a body that ends like headers": b"From: a\ncheap\nContent-Type: image/png\n",
    "broken header in a picture": MULTIPART + b"\n--b\nContent-Type: image/png\nContent-/\n\nPNG",
    "a header without a name": MULTIPART + b":\n--b--",
    "CR line ends": b"From: a\rContent-Type: image/png\r\rPNG",
    "a CR as the empty line": b"From: a\n\rContent-Type: text/html\n\n<body>cheap",
    "a stray CR first": b"From: a\rb\nContent-Type: multipart/mixed\n\n" + b"cheap " * 20,
    "CR line ends after a subject": b"Subject: a\rb: c",
    "broken header among CR line ends": b"From:\ra\rContent-Type: image/png\r\rPNG",
    "a CR among broken headers": b'From: a\nContent-\n\r"\n\ncheap',
    "mixed line ends": b"From: a\nContent-Type: image/png\r\rPNG",
}


@pytest.mark.parametrize("word", ["zebrafish", "会議"])
@pytest.mark.parametrize("fault", MESSAGES)
def test_an_added_word_is_read(fault, word):
    edited = RawMail.of(MESSAGES[fault]).template.written(added=[word])
    assert word in mail_text(edited, fault).split()
