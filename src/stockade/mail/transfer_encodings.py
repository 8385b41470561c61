"""Undoes and applies base64, quoted-printable and the like."""

import base64
import binascii
import re
from email.message import Message
from typing import cast

UUENCODED = ("x-uuencode", "uuencode", "uue", "x-uue")

# The library knows neither spaces before the line's end nor a bare CR as that end.
_ODD_SOFT_BREAK = re.compile(rb"=(?:[ \t]+(?:\r\n?|\n|\Z)|\r(?!\n))")
# A mailing list adds its footer as plain text, after an empty line.
_FOOTER = re.compile(rb"\n\r?\n(?=[^\r\n]*?(?:--|__|\w \w))")
_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9+/=]+")


def decode_body(body: bytes, encoding: str) -> bytes:
    """The bytes that a body stands for. Damaged ones are decoded as far as they can be."""
    if encoding == "quoted-printable":
        return binascii.a2b_qp(_ODD_SOFT_BREAK.sub(b"=\n", body))
    if encoding == "base64":
        return _from_base64(body)
    if encoding not in UUENCODED:
        return body
    carrier = Message()
    carrier["Content-Transfer-Encoding"] = encoding
    carrier.set_payload(body.decode("ascii", "surrogateescape"))
    return cast(bytes, carrier.get_payload(decode=True))


def _from_base64(body: bytes) -> bytes:
    """The library stops at the first padding, and gives up on a body that is cut short."""
    encoded = _FOOTER.split(body.lstrip(), maxsplit=1)[0]
    runs = filter(None, _NOT_BASE64.sub(b"", encoded).split(b"="))
    # One letter alone is less than a byte.
    return b"".join(binascii.a2b_base64(it[: len(it) - (len(it) % 4 == 1)] + b"==") for it in runs)


def encode_body(data: bytes, encoding: str, newline: bytes) -> bytes:
    """The body that stands for these bytes, in any encoding but uuencode."""
    if encoding == "base64":
        return base64.encodebytes(data).replace(b"\n", newline)
    if encoding == "quoted-printable":
        is_text = b"\0" not in data  # In UTF-16, the byte of a line break may be half a letter.
        lines = data.replace(newline, b"\n") if is_text else data
        quoted = binascii.b2a_qp(lines, istext=is_text)
        # At the start of a line these would end the part, or in an mbox the message.
        quoted = re.sub(rb"(?m)^(?:-(?=-)|F(?=rom ))", lambda it: b"=%02X" % it[0][0], quoted)
        return quoted.replace(b"\r\n", b"\n").replace(b"\n", newline)
    return data
