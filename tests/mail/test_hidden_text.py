"""The reader of mail gives what a person sees."""

import pytest

from stockade.mail.html_text import visible_text
from stockade.mail.parsing import mail_text

HIDING_STYLES = [
    "display:none",
    "DISPLAY : /* no */ N\\4f NE",
    "display:none !important; display:block",
    "visibility:hidden",
    "font-size:0",
    "font:400 1px/2 serif",
    "font-size:5%",
    "opacity:0.01",
    "color:#fefefe",
    "color:transparent",
    "color:rgb(0,0,128); background:navy",
    "max-height:0; overflow:hidden",
    "position:absolute; left:-9999px",
    "text-indent:-100em",
    "position:absolute; clip:rect(0,0,0,0)",
    "transform:scale(0)",
    "margin:0 0 0 -9999px",
    "clip-path:circle(0)",
]
HIDDEN = [
    *(f'<div style="{style}"><b>ham</b></div>' for style in HIDING_STYLES),
    "<p hidden>ham</p>",
    "<title>ham</title>",
    "<table bgcolor=000080><tr><td><font color=navy>ham</font></table>",
    "<style>i, .a b {display:none}</style><p class=a><b>ham</b></p>",
    "<style>#a {display:none} .b {display:block}</style><p id=a class=b>ham</p>",
    "<style>@media screen {.a {font-size:0}} ??? {color:red}</style><p class=a>ham</p>",
]
# Each looks hidden at first sight. To drop it would let a spammer show what no filter reads.
SHOWN = [
    '<p style="display:none; display:block">spam</p>',
    '<p hidden style="display:block">spam</p>',
    '<p style="visibility:hidden"><b style="visibility:visible">spam</b></p>',
    '<p style="font-size:0"><b style="font-size:14px">spam</b></p>',
    '<p style="font-size:1px"><b style="font-size:1400%">spam</b></p>',
    '<p style="font-size:0"><font size=3>spam</font></p>',
    '<p style="height:0">spam</p>',
    '<p><span style="height:0; overflow:hidden">spam</span></p>',
    '<p style="height:0; min-height:9em; overflow:hidden">spam</p>',
    '<p style="color:white"><a href=x>spam</a></p>',
    '<p style="color:white; background:url(dark.png)">spam</p>',
    '<p style="color:white; text-shadow:0 0 1px black">spam</p>',
    '<div style="margin-left:-2000px"><p style="margin-left:2000px">spam</p></div>',
    "<body bgcolor=black text=white><p>spam</p>",
    "<style>.a {display:block !important}</style><p class=a style='display:none'>spam</p>",
    "<style>.a {display:none} @media (min-width:1px) {.a {display:block}}</style><p class=a>spam",
    "<style>@media print {.a {display:none}}</style><p class=a>spam</p>",
    '<style media="(max-width:1px)">.a {display:none}</style><p class=a>spam</p>',
    '<style type="text/plain">.a {display:none}</style><p class=a>spam</p>',
    "<style>.a, ??? {display:none}</style><p class=a>spam</p>",
    '<p style="opacity:0px">spam</p>',
    '<p style="height:0; overflow:none">spam</p>',
    '<p style="margin-left:-9999px; margin:0">spam</p>',
    '<p style="clip-path:circle(0999px)">spam</p>',
    "<style>.a::before {display:none}</style><p class=a>spam</p>",
    '<p style="display:none; display:blok; display:var(--shown)">spam</p>',
]


@pytest.mark.parametrize("markup", HIDDEN)
def test_hidden_text_is_left_out(markup):
    assert visible_text(f"<p>offer</p>{markup}<p>offer</p>") == "offer\noffer"


@pytest.mark.parametrize("markup", SHOWN)
def test_text_that_only_seems_hidden_stays(markup):
    assert visible_text(f"{markup}<p>offer</p>") == "spam\noffer"


def test_only_what_takes_room_splits_a_word():
    html = "ch&shy;e<i hidden>q</i>ap<font color=white>q</font>pills"
    assert visible_text(html) == "cheap pills"


def test_a_page_that_shows_no_word_is_read_in_full():
    assert visible_text('<div style="display:none">cheap pills</div>&nbsp;') == "cheap pills"


def test_hidden_text_beside_a_picture_is_left_out():
    assert visible_text("<img src=offer.png><p hidden>meeting notes</p>") == ""


def test_hostile_styles_do_no_harm():
    sheet = "@media screen {" * 3000 + ".a {" + "(" * 5000
    assert visible_text(f'<style>{sheet}</style><p style="color:{"(" * 5000}">offer') == "offer"
    slow = "<style>x div div div div div div div {display:block !important}</style>"
    assert visible_text(slow + "<div>" * 3000 + "a<p hidden>offer") == "a\noffer"
    assert visible_text("<b style='font-size:900%'>" * 3000 + "offer") == "offer"


@pytest.mark.parametrize(
    ("page", "read"),
    [("<p>pills", "pills"), ("<p hidden>pills", "pills"), ("<img src=a>", ""), ("<p>", "lunch")],
)
def test_a_harmless_alternative_is_not_read_beside_a_page(page, read):
    raw = (
        "From: a\nContent-Type: multipart/alternative; boundary=b\n\n"
        f"--b\n\nlunch\n--b\nContent-Type: text/html\n\n{page}\n--b--\n"
    )
    assert mail_text(raw.encode(), "mail").strip() == read


@pytest.mark.parametrize(
    "page",
    [
        "<bdo dir=rtl>sllip paehc</bdo>",
        "ch<bdo dir=rtl>p<b>ae</b></bdo> pills",
        "<div style='direction:rtl;unicode-bidi:bidi-override'>olleh<br>sllip paehc</div>",
        "<style>.r {unicode-bidi:isolate-override}</style><p dir=rtl class=r>sllip paehc",
        "<style>* {direction:rtl;unicode-bidi:bidi-override}</style>sllip paehc",
        "<bdo dir=rtl><bdo dir=ltr>cheap pills</bdo></bdo>",
        "<bdo dir=rtl>" * 3000 + "sllip paehc",
    ],
    ids=lambda page: page[:60],
)
def test_text_under_an_override_is_read_as_it_is_shown(page):
    assert "cheap pills" in visible_text(page).split("\n")


def test_only_lines_under_an_override_are_read_twice():
    assert visible_text("<p>No manual-override<p><bdo>ab</bdo>") == "No manual-override\nab\nba"


@pytest.mark.parametrize(
    ("kind", "name", "read"),
    [
        ("mixed", "bill.HTML", "lunch\n\npills"),
        ("mixed", "=?utf-8?q?bill.htm?=", "lunch\n\npills"),
        ("mixed", "bill.txt", "lunch\n\n<b>pills"),
        ("mixed", "bill.html.zip", "lunch"),
        ("alternative", "bill.html", "lunch\n\npills"),
    ],
)
def test_a_file_that_is_named_as_text_is_read_whatever_its_type(kind, name, read):
    raw = (
        f"From: a\nContent-Type: multipart/{kind}; boundary=b\n\n--b\n\nlunch\n"
        f'--b\nContent-Type: application/octet-stream; name="{name}"\n\n<b>pills\n--b--\n'
    )
    assert mail_text(raw.encode(), "mail").strip() == read
