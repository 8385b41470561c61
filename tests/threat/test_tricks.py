import email
import email.policy
import unicodedata

import pytest
from selectolax.lexbor import LexborHTMLParser

from stockade.threat.tricks import TRICKS
from stockade.threat.tricks.base import Filler
from stockade.threat.tricks.rewrite import Rewrite

TEXT = "Cheap pills from PayPal, 50% off"
FILLER = Filler(["See you at the meeting <b> & café"], ["meeting", "thanks"])
VARIANTS = [it for trick in TRICKS.values() for it in trick.variants(FILLER)]
ATTACHMENT = b"--b\r\nContent-Type: image/png\r\nContent-Transfer-Encoding: base64\r\n\r\nAAEC\r\n"
MESSAGE = (
    b'Subject: Offer\r\nContent-Type: multipart/mixed; boundary="b"\r\n\r\n'
    b"--b\r\nContent-Type: text/plain; charset=iso-8859-1\r\n"
    b"Content-Transfer-Encoding: quoted-printable\r\n\r\nCheap caf=E9 pills\r\n"
    b"--b\r\nContent-Type: text/html\r\n\r\n"
    b'<html><body><a href="http://shop.example/buy">Cheap &amp; good</a></body></html>\r\n'
    + ATTACHMENT
    + b"--b--\r\n"
)


def rewritten(trick, text=TEXT):
    return [variant(text) for variant in TRICKS[trick].variants(FILLER)]


def texts_of(raw):
    message = email.message_from_bytes(raw, policy=email.policy.default)
    assert not any(part.defects for part in message.walk())
    return [it.get_content() for it in message.walk() if it.get_content_maintype() == "text"]


def test_padding_leaves_the_message_whole_on_lines_of_its_own():
    texts = rewritten("padding")
    assert len(set(texts)) == len(texts) > 5
    assert all(TEXT in text.split("\n") and text != TEXT for text in texts)


def test_closed_filler_is_all_that_is_added():
    variants = TRICKS["padding"].variants(Filler(words=["thanks"], is_closed=True))
    assert {word for it in variants for word in it("").split()} == {"thanks"}


def test_invisible_characters_leave_what_is_seen():
    for text in rewritten("invisible"):
        seen = [it for it in text if unicodedata.category(it) not in ("Cf", "Mn")]
        assert "".join(seen) == TEXT
        assert "pills" not in text


@pytest.mark.parametrize("text", [TEXT, "дешевые таблетки"])
def test_lookalikes_replace_letter_for_letter(text):
    swapped, *others = rewritten("lookalikes", text)
    assert set(swapped.split()[:2]).isdisjoint(text.split())
    assert {len(it) for it in (swapped, *others)} == {len(text)}


def test_vowel_signs_stay_with_their_letters():
    assert rewritten("spacing", "किताब")[2] == "कि ता ब"


def test_fullwidth_forms_are_the_same_letters():
    wide = rewritten("lookalikes")[2]
    assert wide != TEXT == unicodedata.normalize("NFKC", wide)


def test_kept_words_stay_words():
    for variant in VARIANTS:
        kept = variant.then(Rewrite("", keep=("paypal",)))(TEXT)
        assert " PayPal," in kept


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda it: it.name)
def test_a_message_stays_valid_mail_with_its_links_and_attachment(variant):
    raw = variant.on_message(MESSAGE)
    assert raw.startswith(b"Subject: Offer\r\n")
    assert ATTACHMENT in raw
    assert max(map(len, raw.split(b"\r\n"))) <= 998
    assert b"\n" not in raw.replace(b"\r\n", b"")
    plain, page = texts_of(raw)
    assert (plain, page) != tuple(texts_of(MESSAGE))
    assert LexborHTMLParser(page).css_first("a").attributes["href"] == "http://shop.example/buy"
    if not variant.needs_html:
        assert plain.replace("\r\n", "\n") == variant("Cheap café pills")


def test_hidden_html_shows_only_the_message():
    for variant in TRICKS["hidden_html"].variants(FILLER):
        page = LexborHTMLParser(texts_of(variant.on_message(b"Subject: x\n\nCheap <pills>"))[0])
        for hidden in page.css('style, .note, [style]:not([style^="white-space"])'):
            hidden.decompose()
        assert page.body.text().strip() == "Cheap <pills>"


def test_a_part_keeps_its_headers_where_they_can_hold_the_change():
    raw = Rewrite("", after="thanks").on_message(b"Subject: x\n\nCheap pills\n")
    assert raw == b"Subject: x\n\nCheap pills\n\nthanks"


def test_a_message_without_text_gains_a_part_for_its_padding():
    picture = b"Subject: x\nContent-Type: image/png\nContent-Transfer-Encoding: base64\n\nAAEC\n"
    assert texts_of(Rewrite("", after="thanks").on_message(picture)) == ["thanks"]
