"""Valid MIME in its rarer forms: read as a client shows it, and edited in the same charset."""

from base64 import b64encode
from email import message_from_bytes, policy

import pytest

from stockade._util.errors import InputError
from stockade.mail.editing.message import RawMail
from stockade.mail.parsing import mail_text

QUOTED = "Content-Transfer-Encoding: quoted-printable"
PARTS = b"--b\n\noffer\n--b--\n"
RUSSIAN = "Ваш выигрыш ждёт вас, получите деньги сегодня"


def labelled(label, text, codec):
    return f"Content-Type: text/plain; charset={label}", text.encode(codec), text


BODIES = [
    *(
        (f"Content-Transfer-Encoding:{value}", b"b2ZmZXI=", "offer")
        for value in (" base64 ", "\n\tBASE64", " base64 (a (b))", " (7bit) base64", ' "base64";')
    ),
    *((QUOTED, b"of=%sfer" % end, "offer") for end in (b" \n", b"\t \r\n", b"\r")),
    (f"{QUOTED} ", b"of=66er= ", "offer"),
    ("Content-Type: (a page) text/html", b"<b>offer", "offer"),
    ("Content-Type: text (a/b) / html", b"<b>offer", "offer"),
    ("Content-Type: (a \\) b) multipart/mixed; (c) boundary=b (d)", PARTS, "offer"),
    ('Content-Type: multipart/mixed; boundary="(b)" (c)', PARTS.replace(b"b", b"(b)"), "offer"),
    ("Content-Type: multipart/mixed; boundary=a(b)", PARTS.replace(b"b", b"a(b)"), "offer"),
    ('Content-Type: multipart/mixed; boundary="a\n b"', PARTS.replace(b"b", b"a b"), "offer"),
    ("Content-Type: multipart/mixed; boundary*0=a; boundary*1=b", b"--ab\n\noffer", "offer"),
    ("Content-Type: text/plain; format=flowed; delsp=yes", b"an  \nof \nfer ", "an offer"),
    ("Content-Type: text/plain; format=flowed", b"an \noffer", "an \noffer"),
    ("Content-Type: message/global\nContent-Transfer-Encoding: base64", b"CkhpIQ==", "Hi!"),
    ("Content-Type: text/plain charset=koi8-r", b"\xc4\xc1", "да"),
    ("Content-Type: text/plain; charset*=us-ascii'ru'koi8-r", b"\xc4\xc1", "да"),
    labelled("koi8-r (Russian; old)", "да", "koi8-r"),
    labelled('(Russian) "koi8-r"(old)', "да", "koi8-r"),
    labelled("windows-874", "สวัสดี", "cp874"),
    labelled("iso-8859-8-i", "שלום", "iso8859-8"),
    labelled("Windows-31J", "会議①", "cp932"),
    labelled("shift_jis", "会議①", "cp932"),
    labelled("euc-jp", "会議①", "euc_jis_2004"),
    labelled("iso-2022-jp", "会議ｱ", "iso2022_jp_ext"),
    labelled("gb2312", "會議€", "gb18030"),
    labelled("ks_c_5601-1987", "똠방", "cp949"),
    labelled("x-mac-cyrillic", "да", "mac-cyrillic"),
    labelled("iso-8859-1", "“5 €”", "cp1252"),
    labelled("iso-2022-kr", "회의", "iso2022_kr"),
    labelled("utf-7", "café", "utf-7"),
    labelled("us-ascii", "café", "utf-8"),
    labelled("utf-16", "an offer", "ascii"),
    labelled("utf-16be", "an offer", "utf-16-be"),
    labelled("utf-8", "naïve", "cp1252"),
    labelled("unknown-8bit", RUSSIAN, "cp1251"),
    *(labelled(it, "a\\x41", "ascii") for it in ("unicode_escape", "zlib", "undefined", "é")),
    ("Content-Type: text/plain; charset=utf-8", "é".encode() + b"\xff", "é\ufffd"),
    ("Content-Type: text/plain; charset=big5", "會議".encode("big5") + b"\xff", "會議\ufffd"),
    ("Content-Transfer-Encoding: base64", b64encode("\ufeff会議".encode("utf-16-be")), "会議"),
    *(
        ("Content-Transfer-Encoding: base64", body, "an offer")
        for body in (
            b"YW4=\nIG9mZmVy\n",
            b"YW4gb2ZmZXIg\n\n-- \nthe list's footer\n",
            b"\n\nYW4g\n\nb2ZmZXIgY",
        )
    ),
    ("Content-Type : text/html\nContent-Transfer-Encoding\t: base64", b"PGI+b2ZmZXI=", "offer"),
    ("Content-Type: text/html", b"<meta charset='koi8-r'><body>\xc4\xc1", "да"),
    ("Content-Type: text/html", "<meta charset=koi8-r><body>да".encode(), "да"),
    ("Content-Type: text/plain", "会議".encode("iso2022_jp"), "会議"),
    ("Content-Type: text/plain; charset=iso-2022-jp", b"\x1b$B-!F|K\\\x1b(B", "\ufffd日本"),
    labelled("win-1251", "да", "cp1251"),
    labelled("cp-850", "café", "cp850"),
]


@pytest.mark.parametrize(("headers", "body", "text"), BODIES)
def test_a_body_is_read_as_a_client_shows_it(headers, body, text):
    assert mail_text(f"To: a\n{headers}\n\n".encode() + body, "mail") == f"\n\n{text}"


@pytest.mark.parametrize("word", ["zebrafish", "größe", "会議"])
@pytest.mark.parametrize(("headers", "body", "text"), BODIES)
def test_an_edit_keeps_the_text_that_was_read(headers, body, text, word):
    edited = RawMail.of(f"To: a\n{headers}\n\n".encode() + body).template.written(added=[word])
    assert sorted(mail_text(edited, "mail").split()) == sorted([*text.split(), word])


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        (b"=?koi8-r*ru?B?xME=?=", "да"),
        (b"=?US-ASCII*EN?Q?an_offer?=", "an offer"),
        (b"=?gb2312?B?lf4=?=", "會"),
        (b"=?utf-8?q?caf=C3?=\n =?utf-8?q?=A9?=", "café"),
        (b"\xc4\xc1", "да"),
        ("да".encode(), "да"),
    ],
)
def test_a_subject_is_read_as_a_client_shows_it(subject, text):
    head = b"Subject: %s\nContent-Type: multipart/mixed; boundary=b\n\n" % subject
    part = b"--b\nContent-Type: text/plain; charset=koi8-r\n\n\n--b--\n"
    assert mail_text(head + part, "mail") == f"{text}\n\n"


@pytest.mark.parametrize("text", [b"", b"caf\xe9\n"])
def test_a_multipart_without_parts_takes_any_word_and_keeps_its_epilogue(text):
    raw = b"To: a\nContent-Type: multipart/mixed; boundary=b\n\n%s--b--\n\xff\xfe" % text
    edited = RawMail.of(raw).template.written(added=["会議"])
    words = [*text.decode("cp1252").split(), "会議"]
    assert mail_text(edited, "mail").split() == words
    assert (
        message_from_bytes(edited, policy=policy.default).get_body().get_content().split() == words
    )
    assert edited.endswith(b"\n--b--\n\xff\xfe")


def test_a_word_beyond_the_label_is_not_written_under_it():
    raw = b"Content-Type: text/plain; charset=gb2312\nContent-Transfer-Encoding: 8bit\n\nhi"
    template = RawMail.of(raw).template
    assert template.written(added=["会"]) == raw + "\n会\n".encode("gb2312")
    assert message_from_bytes(template.written(added=["會"])).get_content_charset() == "utf-8"


def test_an_attachment_behind_a_comment_is_not_edited():
    raw = b"To: a\nContent-Disposition: (a file) attachment\n\nthe file"
    assert b"\n\nthe file\n--" in RawMail.of(raw).template.written(added=["notes"])


def test_nesting_is_limited_in_editing_too():
    heads = (b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(60))
    with pytest.raises(InputError, match="more than 50 deep"):
        RawMail.of(b"".join(heads) + b"\ndeep")


@pytest.mark.parametrize(
    "body",
    [b"note: cheap", b"note: cheap\n\npills", b"To: you\ncheap\n", b" cheap\nand\nFrom: x\n\nme"],
)
@pytest.mark.parametrize("word", ["zebra", "größe"])
def test_text_that_looks_like_headers_survives_an_edit(body, word):
    raw = b"Subject: offer\n" + body
    edited = RawMail.of(raw).template.written(None, [word])
    assert mail_text(edited, "").split() == ["offer", *body.decode().split(), word]
