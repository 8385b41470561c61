import base64
from dataclasses import replace
from email import message_from_bytes

import numpy as np
import pytest

from stockade.attacks.survey.survey import survey_steps
from stockade.io.labelling.contents import read_contents
from stockade.io.options import ReadOptions
from stockade.mail.parsing import mail_text
from stockade.samples.containers import as_container
from stockade.samples.splits import copy_groups
from stockade.threat.edits import Change, Edits
from stockade.threat.text.kinds import ADD, DISGUISE
from stockade.threat.text.lexicon import Lexicon
from stockade.threat.text.tokenizer import Tokenizer


def prepared(messages, added, disguised):
    space = survey_steps((), messages, None)[1]
    lexicon = Lexicon([*added, *disguised], Tokenizer())
    changes = [Change(1 + lexicon.index[word], kind=ADD) for word in added]
    changes += [Change(1 + lexicon.index[word], kind=DISGUISE) for word in disguised]
    return replace(space, lexicons={0: lexicon}), changes


def edited(messages, added=(), disguised=()):
    space, changes = prepared(messages, added, disguised)
    return space.samples(Edits.of(np.arange(len(messages)), [changes] * len(messages)))


def attachments(message):
    leaves = (part for part in message.walk() if not part.is_multipart())
    return [
        (part.get_content_type(), part.get_filename(), part.get_payload(decode=True))
        for part in leaves
        if part.get_content_maintype() not in ("text", "multipart") or part.get_filename()
    ]


def fields(message):
    return [it for it in message.raw_items() if not it[0].lower().startswith(("content-", "mime-"))]


def defects(message):
    return {type(defect) for part in message.walk() for defect in part.defects}


def assert_all_survive(messages, names, added):
    for name, old, new in zip(names, messages, edited(messages, added, ["the"]), strict=True):
        before, after = message_from_bytes(old), message_from_bytes(new)
        assert defects(after) <= defects(before), name
        assert fields(after) == fields(before), name
        assert attachments(after) == attachments(before), name
        assert set(added) <= set(mail_text(new, name).split()), name


def test_the_corpus_survives_an_edit(corpus):
    assert_all_survive(corpus.samples, corpus.names, ["zebrafish", "quokka"])


@pytest.mark.parametrize("added", [["zebrafish"], ["größe", "会議"]])
def test_every_sample_survives_an_edit(shared_data, added):
    mails, raws = (
        read_contents([shared_data / "mail-samples"], (), ReadOptions(raw_mail=it), None)[0]
        for it in (False, True)
    )
    messages = [mail.sample for mail in raws]
    assert_all_survive(messages, [mail.name for mail in mails], added)
    assert [copy.text for copy in as_container(messages)] == [mail.sample for mail in mails]


@pytest.mark.parametrize("charset", ["utf-8", "utf-16", "shift_jis", "iso-2022-jp"])
def test_words_are_edited_inside_the_encoding(charset):
    head = f"Subject: cheap\nContent-Type: text/plain; charset={charset}\n"
    head = f"{head}Content-Transfer-Encoding: base64\n\n".encode()
    (new,) = edited([head + base64.b64encode("会議 Cheap".encode(charset))], ["notes"], ["cheap"])
    assert new.startswith(head)
    assert base64.b64decode(new[len(head) :]).decode(charset) == "会議 Che4p\nnotes\n"


def test_html_keeps_its_markup_and_shows_the_added_words():
    head = b"Content-Type: text/html\n\n<style>.cheap{}</style><body class='a>cheap'>"
    body = b'<a href="http://cheap.invalid">%s</a>&cheap;<!-- cheap --><div hidden>'
    (new,) = edited([head + body % b"cheap"], ["notes"], ["cheap"])
    assert new == head + b"\nnotes\n" + body % b"che4p"


@pytest.mark.parametrize(
    "message",
    [
        b"Subject: a",
        b"Subject: a\r\nContent-Type: application/pdf\r\n\r\nthe file",
        b"Subject: a\nContent-Type: multipart/mixed; boundary=b\n\n"
        b"--b\nContent-Type: text/plain; name=a.txt\n\nthe file\n--b--\n",
    ],
)
def test_a_message_with_no_text_gains_some(message):
    assert_all_survive([message], ["message"], ["notes"])


def test_the_baseline_is_the_written_back_copy():
    message = b"Subject: a\nContent-Transfer-Encoding: quoted-printable\n\n=63heap\n"
    copies = as_container([message, message.replace(b"=63", b"c"), b"Subject: b\n\n"])
    assert copies[0].endswith(b"\n\ncheap\n")
    assert edited([message]) == copies[:1]
    assert copy_groups(copies).tolist() == [0, 0, 1]


def test_the_report_shows_the_subject_unedited():
    space, changes = prepared([b"Subject: cheap\n\nso cheap\n"], [], ["cheap"])
    ((_, pieces),) = space.pieces(0, changes)
    assert pieces == [("kept", "cheap\n\nso "), ("disguised", "che4p"), ("kept", "")]


def test_decoding_a_part_uncovers_no_boundary():
    message = (
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\n"
        b"Content-Transfer-Encoding: quoted-printable\n\nhello\n=2D-b--\n=46rom me\n--b\n"
        b"Content-Type: application/pdf\n\n%PDF-1.4\n--b--\n"
    )
    (written,) = edited([message], ["agenda"])
    assert len(message_from_bytes(written).get_payload()) == 2
    assert b"\nFrom " not in written
