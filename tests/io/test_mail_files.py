import pytest

from stockade._util.errors import InputError
from stockade.mail.parsing import mail_text, split_messages


def text(raw):
    return mail_text(raw.encode() if isinstance(raw, str) else raw, "mail")


def multipart(subtype, *parts):
    body = "".join(f"--b\n{part}\n" for part in parts)
    return f"Subject: s\nContent-Type: multipart/{subtype}; boundary=b\n\n{body}--b--\n"


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("X-Spam-Flag: YES\r\nSubject: a\r\n b\r\n\r\nc\r\nd\r\n", "a b\n\nc\nd"),
        ("Subject: a\nX-Spam-Flag: YES\n\nb", "a\n\nb"),
        ("From: x\nbroken line\nX-Spam-Flag: YES\nSubject: a\n\nb", "a\n\nb"),
        ("Subject: a\nwrapped\nX-Spam-Flag: YES\n\nb", "a wrapped\n\nb"),
        ("Subject: a\nwrapped\nContent-Type: text/html\n\n<p>b", "a wrapped\n\nb"),
        ("From: x\n\nb", "\n\nb"),
        ("Subject: =?utf-8?b?Y2Fmw6k=?= =?latin-1?q?_ol=E9?= à\nTo: x\n\n", "café olé à\n\n"),
        ("Subject: =?utf-8?b?x?=\n\nb", "=?utf-8?b?x?=\n\nb"),
        ("To: x\nContent-Transfer-Encoding: base64\n\nY2Fmw6k=", "\n\ncafé"),
        ("To: x\nContent-Transfer-Encoding: quoted-printable\n\nof=\nfer", "\n\noffer"),
        ("To: x\rContent-Transfer-Encoding: quoted-printable\r\rof=\rfer", "\n\noffer"),
        (b"Content-Type: text/plain; charset=bogus\n\ncaf\xe9 \x80", "\n\ncafé €"),
        (b"Content-Type: text/plain; charset=koi8-r\n\n\xc4\xd6", "\n\nдж"),
        (b"Content-Type: text/plain; charset=us-ascii\n\n" + "hi".encode("utf-16"), "\n\nhi"),
        ("Content-Type: text/plain; charset*=a; charset*0=b\n\nkept", "\n\nkept"),
        ("Content-Type: multipart/mixed; boundary=lost\n\nkept", "\n\nkept"),
    ],
)
def test_the_text_is_the_subject_and_the_decoded_body(raw, expected):
    assert text(raw) == expected


@pytest.mark.parametrize(
    "body",
    [
        "plain",
        "from : x\nmore",
        "to: y\nmore",
        "to: y\n\nmore",
        "a\n indented",
        "To: y\nz",
        "forwarded\nFrom: x\nTo: y\n\nmore",
    ],
)
def test_a_body_straight_after_the_subject_loses_nothing(body):
    assert text(f"Subject: s\n{body}\n") == f"s\n\n{body}"


def test_an_indented_first_line_is_body():
    assert text("Subject: s\n indented\nmore") == "s\n\nindented\nmore"


def test_html_becomes_what_a_reader_sees():
    html = "<style>p{}</style><p>of<!-- -->f<b>er</b>\nnow</p><p>a&amp;b<br>c</p><script>x</script>"
    assert text(f"Content-Type: text/html\n\n{html}") == "\n\noffer now\na&b\nc"


def test_a_page_replaces_the_alternatives_before_it():
    html = "Content-Type: text/html\n\n<p>buy now</p>"
    assert text(multipart("alternative", "\nbuy\nnow", html)) == "s\n\nbuy now"
    assert text(multipart("alternative", "\nhello", html)) == "s\n\nbuy now"
    assert text(multipart("alternative", html, "\nhello")) == "s\n\nbuy now\n\nhello"


def test_attached_messages_give_their_bodies_and_no_headers():
    raw = multipart(
        "mixed",
        "Content-Type: message/rfc822\n\nSubject: inner\nX-Spam-Flag: YES\n\ninner body",
        "Content-Type: text/rfc822-headers\n\nX-Spam-Flag: YES",
        "Content-Type: image/png\n\nPNG",
    )
    assert text(raw) == "s\n\ninner body"


def test_nesting_is_limited():
    wrapper = "Content-Type: message/rfc822\n\n"
    assert text(wrapper * 50 + "\ndeep") == "\n\ndeep"
    with pytest.raises(InputError, match="more than 50 deep"):
        text(wrapper * 5000 + "\ndeep")


def test_an_mbox_splits_only_where_headers_follow():
    mbox = b"From a\nSubject: 1\n\nFrom here on\n>From there\n\nFrom b\nSubject: 2\n\nend\n"
    texts = [text(message) for message in split_messages(mbox)]
    assert texts == ["1\n\nFrom here on\nFrom there", "2\n\nend"]
