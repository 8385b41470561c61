"""A mailbox is cut into messages, and each is read as a person sees it, styles and all."""

import atheris
from runner import fuzz

with atheris.instrument_imports(include=["stockade.mail"]):
    from stockade.mail.html_text import visible_text
    from stockade.mail.parsing import last_message_start, mail_text, split_messages

PAGE = """<html><head><style>@media screen {.a > b, #c {display: none !important}}
p {font: 0px/1 serif; color: rgb(255 255 255 / 50%)}</style></head>
<body bgcolor="#fff"><p class=a style="opacity: .01; text-indent: -9999px; height: 1em">one
<b hidden>two</b><font size=0 color=white>three</font><table><td width=0>four</table>
<bdo dir=rtl>evif<br><i style="unicode-bidi: bidi-override">six</i></bdo>"""
HEAD = "From a Mon Jan  1 00:00:00 2024\nSubject: =?utf-8?b?Y2Fmw6k=?= =?x?q?=FF?=\n"
SEEDS = [
    PAGE,
    f"{HEAD}Content-Type: text/html; charset=gb2312\n\n{PAGE}\n\n{HEAD}\n>From here",
    f"{HEAD}Content-Type: multipart/alternative; boundary=b\n\n--b\n\none\n--b\n"
    "Content-Type: text/plain; format=flowed; delsp=yes; charset*=utf-8''x\n"
    "Content-Transfer-Encoding: quoted-printable\n\nt=77 \no\n--b\n"
    'Content-Type: application/octet-stream; name="=?utf-8?q?a.html?="\n\n<b>three\n--b--\n',
]
WORDS = "calc( var(--a) hsl( oklch( 1e999 -0 % px vw NaN \\0 @import :not( [a=b] /* &#0;".split()
WORDS += "visibility position left clip transform scale( overflow max-height font-size".split()
WORDS += ["background", "base64", "utf-7", "message/rfc822", "<svg>", "<!--[if mso]>", "9" * 400]


def read(content: bytes) -> None:
    visible_text(content.decode(errors="replace"))
    assert 0 <= last_message_start(content) <= len(content)
    for message in split_messages(content):
        mail_text(message, "a message").encode()


fuzz(read, (seed.encode() for seed in SEEDS), WORDS)
