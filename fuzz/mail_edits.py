"""After an edit a message parses, holds the added words and keeps its attachments."""

import re
from collections.abc import Iterator
from email import message_from_bytes
from email.message import EmailMessage

import atheris
from runner import fuzz

with atheris.instrument_imports(include=["stockade.mail"]):
    from stockade.mail.editing.message import RawMail
    from stockade.mail.parsing import looks_like_mail, mail_text, unmarked

WORDS = ["multipart/mixed", "multipart/digest", "message/rfc822", "text/html", "base64", "uuencode"]
WORDS += ["utf-16", "utf-7", "iso-2022-jp", "idna", "<!--", "<script>", "<body>", "\r\n", "--b\n"]


def seeds() -> Iterator[bytes]:
    yield b"From: a@example.org\nContent-Type: image/png\n\nPNG"
    yield b"Subject: a\nnote: cheap\nbroken\n\nbody"
    for transfer in ("8bit", "base64", "quoted-printable"):
        for subtype, text in (("plain", "cheap café"), ("html", "<body><p>cheap &amp; café")):
            message = EmailMessage()
            message["From"] = "a@example.org"
            message.set_content(text, subtype=subtype, cte=transfer)
            yield message.as_bytes()
            message.add_attachment(b"\0\1\2", "application", "zip", filename="a.zip")
            message.set_boundary("b")
            yield message.as_bytes()


def attachments(raw: bytes) -> list[object] | None:
    """As the standard parser sees them. None where it finds the message broken."""
    try:
        parts = list(message_from_bytes(raw).walk())
        named = [it for it in parts if it.get_filename() and not it.is_multipart()]
    except (ValueError, TypeError):
        return None
    found: list[object] = [(it.get_filename(), it.get_payload(decode=True)) for it in named]
    return None if any(part.defects for part in parts) else found


def disguise(text: str) -> list[tuple[int, int, str]]:
    return [(*word.span(), "che4p") for word in re.finditer("cheap", text)]


def edit(raw: bytes) -> None:
    if not looks_like_mail(raw):
        return
    template, before = RawMail.of(raw).template, attachments(unmarked(raw))
    for added in (["zebrafish"], ["größe", "会議"]):
        edited = template.written(disguise, added)
        text = mail_text(edited, "the edited message")
        assert all(word in text for word in added)
        assert before is None or attachments(edited) == before


fuzz(edit, seeds(), WORDS)
