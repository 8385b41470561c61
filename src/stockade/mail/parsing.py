"""Finds the messages in a file, and reads each one's subject and decoded body."""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial

from stockade._util.decoding import BYTE_ORDER_MARKS, normalized, to_text
from stockade._util.patterns import possessive
from stockade.mail.charsets import decoded_text
from stockade.mail.headers import TRUE_FIELD, UNSHOWN_FIELD, decode_words, header_length
from stockade.mail.html_text import visible_text
from stockade.mail.parts import Part, text_parts

_FIELD = rb"[!-9;-~]++:[^\r\n]*+(?:(?:\r\n?|\n)[ \t][^\r\n]*+)*+(?:\r\n?|\n|\Z)"
_MAIL_FIELD = rb"(?i:subject|from|to|received|return-path|message-id|mime-version|content-type):"
_ENVELOPE = rb"From [^\r\n]*+(?:\r\n?|\n)"
_MAIL_START = possessive(rb"\s*+(?:>?%s)*+(?:%s)*?%s" % (_ENVELOPE, _FIELD, _MAIL_FIELD))
# Many programs leave "From " unescaped in bodies, so a separator must have headers after it.
_SEPARATOR = possessive(
    rb"From (?<![^\r\n]From )[^\r\n]*+(?:\r\n?|\n)(?=(?:%s){0,200}?%s)" % (_FIELD, _MAIL_FIELD)
)
_ESCAPED_FROM = re.compile(rb"\n>(>*From )")
_HEADER_BLOCK = possessive(rb"(%s)((?:%s)*+)(?:[\r\n]|\Z)" % (_FIELD, _FIELD))
# In format=flowed a space ends a line that goes on, and the next repeats the marks of quotation.
_FLOWED_BREAK = re.compile(r" (?<!^-- )\n>* ?", re.M)


def looks_like_mail(data: bytes) -> bool:
    """Whether these bytes start as a message or an mbox does."""
    return _MAIL_START.match(unmarked(data[:65536])) is not None


def split_messages(data: bytes) -> list[bytes]:
    """The bytes of each message: several for an mbox, else one."""
    data = unmarked(data).lstrip()
    if not data.startswith(b"From "):
        return [data]
    return [_ESCAPED_FROM.sub(rb"\n\1", message) for message in _SEPARATOR.split(data) if message]


def last_message_start(mbox: bytes) -> int:
    """The offset of an mbox's last message. Those before it are whole, however it goes on."""
    return max((separator.start() for separator in _SEPARATOR.finditer(mbox)), default=0)


def mail_text(raw: bytes, name: str) -> str:
    """The subject, an empty line and the body. Other headers would give the label away.

    Whatever decodes badly is kept as far as it can be. `name` is what an error calls the message.
    """
    if has_only_a_subject(raw):
        subject, _, body = decoded_text(raw)[len("Subject:") :].partition("\n")
    else:
        message = Part(raw)
        text_of = cache(_text_of)
        parts = list(text_parts(message, name, choose=partial(_preferred, text_of)))
        subject, body = _subject(message, parts), _body(map(text_of, parts))
    return normalized(f"{decode_words(subject)}\n\n{body.strip()}")


def unmarked(data: bytes) -> bytes:
    """The bytes without a byte-order mark, which an editor may add and which hides a header."""
    return to_text(data).encode() if data.startswith(BYTE_ORDER_MARKS) else data


def has_only_a_subject(raw: bytes) -> bool:
    """Whether all after the first line is body, even if some of it looks like headers."""
    if raw[:8].lower() != b"subject:" or UNSHOWN_FIELD.search(raw, 0, header_length(raw)):
        return False
    block = _HEADER_BLOCK.match(raw)
    return block is None or bool(block[2] and not TRUE_FIELD.search(block[2]))


def _subject(message: Part, parts: list[Part]) -> str:
    """The subject. Raw bytes in it are UTF-8 by RFC 6532, and in older mail the body's charset."""
    data = message.headers.value(b"subject")
    if b"\x1b" not in data and data.decode(errors="ignore").encode() == data:
        return data.decode()
    labels = (part.headers.charset for part in (message, *parts))
    return decoded_text(data, next(filter(None, labels), None))


def _preferred(text_of: Callable[[Part], str], alternatives: list[list[Part]]) -> list[list[Part]]:
    """The last alternative with a page that shows something, and any after it.

    No client shows an earlier one by default, so a spammer can write anything there.
    """
    for at in reversed(range(len(alternatives))):
        inline = (it for it in alternatives[at] if not it.headers.is_attachment)
        pages = (it for it in inline if it.headers.subtype.startswith("html"))
        if any(text_of(it) or b"<img" in it.content().lower() for it in pages):
            return alternatives[at:]
    return alternatives


def _body(found: Iterable[str]) -> str:
    texts = [text for it in found if (text := it.strip())]
    if len(texts) > 1:  # Alternatives mostly repeat each other, but spam varies the words.
        texts = list({" ".join(text.split()): text for text in texts}.values())
    return "\n\n".join(texts)


def _text_of(part: Part) -> str:
    content = part.content()
    text = to_text(content, part.codec_of(content)).removeprefix("\ufeff")
    if part.is_html:
        return visible_text(text)
    return _FLOWED_BREAK.sub("", text) if part.headers.breaks_words else text
