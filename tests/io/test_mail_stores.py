"""Mail as its programs store it, with their indexes and what was deleted."""

from pathlib import Path

import pytest

from stockade._util.errors import InputError
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from stockade.io.schema import Schema
from stockade.io.unlabelled.read import read_unlabelled
from tests.io.test_files import mail, zipped


def mbox(*messages):
    return "".join(f"From - Mon\n{header}\n{mail(subject)}\n" for subject, header in messages)


def emlx(subject, flags=1):
    properties = f"<plist><dict><key>flags</key>\n\t<integer>{flags}</integer></dict></plist>"
    return f"{len(mail(subject)):<10}\n{mail(subject)}<?xml version='1.0'?>\n{properties}\n"


READ, MOVED = "X-Mozilla-Status: 0001", "X-Mozilla-Status: 0009"
STORES = {
    "Thunderbird": {
        "Mail/Local Folders/Inbox": mbox(("good", READ), ("gone", MOVED), ("gone", MOVED)),
        "Mail/Local Folders/Inbox.msf": "// <!-- <mdb:mork:z v='1.4'/> -->\n",
        "Mail/Local Folders/Inbox.sbd/Junk": mbox(("bad", READ)),
        "Mail/Local Folders/Trash": "",
        "Mail/Local Folders/msgFilterRules.dat": 'version="9"\nlogging="no"\n',
        "folderCache.json": '{"a": {"flags": 1}}',
        "prefs.js": 'user_pref("a", 1);\n',
    },
    "Maildir++": {
        "Maildir/cur/1700000001.M1P1.host,S=9:2,S": mail("good"),
        "Maildir/cur/1700000002.M1P1.host,S=9:2,ST": mail("gone"),
        "Maildir/tmp/1700000003.M1P1.host": mail("gone"),
        "Maildir/.Junk/new/1700000004.M1P1.host": mail("bad"),
        "Maildir/.Junk/maildirfolder": "",
        "Maildir/dovecot-uidlist": "3 V1 N2\n1 :1700000001.M1P1.host\n",
        "Maildir/maildirsize": "0S\n9 1\n",
    },
    "Apple Mail": {
        "V10/A1/INBOX.mbox/B2/Data/Messages/1.emlx": emlx("good"),
        "V10/A1/INBOX.mbox/B2/Data/Messages/2.emlx": emlx("gone", flags=3),
        "V10/A1/INBOX.mbox/B2/Data/Attachments/1/2/notes.txt": "an attachment\n",
        "V10/A1/INBOX.mbox/Info.plist": "<plist/>\n",
        "V10/A1/Junk.mbox/B2/Data/1/Messages/3.partial.emlx": emlx("bad"),
        "V10/A1/Junk.mbox/B2/Data/1/Messages/4.emlx": emlx("gone", flags=2),
    },
    "MH": {
        "Mail/inbox/1": mail("good"),
        "Mail/inbox/,2": mail("gone"),
        "Mail/inbox/#3": mail("gone"),
        "Mail/inbox/.mh_sequences": "cur: 1\n",
        "Mail/spam/1": mail("bad"),
    },
    "Takeout": {
        "Takeout/Mail/All mail Including Spam and Trash.mbox": mbox(
            ("good", 'X-Gmail-Labels: Fraud team,Inbox,"A, b"'),
            ("bad", "X-Gmail-Labels: Unread,Spam"),
            *[("gone", f"{MOVED}\nX-Gmail-Labels: Inbox")] * 2,
        ),
        "Takeout/Mail/User Settings/Filters.json": '{"filter": []}',
    },
}


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("store", STORES)
def test_a_store_gives_the_mail_that_its_owner_sees(write, store, is_packed):
    for name, content in STORES[store].items():
        write(f"store/{name}", content)
    path = write("store.zip", zipped(STORES[store])) if is_packed else Path("store")
    labelled = read_dataset([path])
    classes = dict(zip(labelled.samples, labelled.is_malicious.tolist(), strict=True))
    assert (classes, len(labelled)) == ({"good\n\nbody": False, "bad\n\nbody": True}, 2)
    unlabelled, notes = read_unlabelled([path], Schema(is_text=True))
    assert (unlabelled.samples, unlabelled.names) == (labelled.samples, labelled.names)
    note = "Left out 2 mails that were deleted, moved away or half delivered."
    assert note in notes
    assert note in labelled.notes


def test_labels_and_marks_are_seen_between_bare_carriage_returns(read):
    [box, _] = STORES["Takeout"].values()
    assert read(box.replace("\n", "\r"), "all.mbox").is_malicious.tolist() == [False, True]


def test_a_mailbox_of_only_deleted_mail_says_so(write):
    path = write("Inbox", mbox(("gone", MOVED)))
    with pytest.raises(InputError, match="deleted"):
        read_dataset([path])
    with pytest.raises(InputError, match="deleted"):
        read_unlabelled([path], Schema(is_text=True))


def test_a_label_of_ones_own_can_be_named_as_malicious(read):
    box = mbox(("a", "X-Gmail-Labels: Inbox,Work/Caught"), ("b", "X-Gmail-Labels: Inbox"))
    assert read(box, "all.mbox", malicious="caught").is_malicious.tolist() == [True, False]


@pytest.mark.parametrize("content", [mail, str], ids=["mail", "bare texts"])
@pytest.mark.parametrize("prefix", ["junk", "spmsg"])
def test_a_pattern_picks_the_malicious_files_by_name(write, prefix, content):
    for at in range(3):
        write(f"{prefix}-corpus/{at}-msg.txt", content(f"good {at}"))
        write(f"{prefix}-corpus/{prefix.upper()}a{at}.txt", content(f"bad {at}"))
    dataset = read_dataset([Path(f"{prefix}-corpus")], ReadOptions(malicious=f"{prefix}*"))
    assert dataset.is_malicious.tolist() == [False] * 3 + [True] * 3


def test_mail_in_gmails_trash_is_not_taken_for_the_inbox(tmp_path):
    labels = {
        "good": "Inbox",
        "gone": "Inbox,Trash",
        "weg": "Papierkorb,Posteingang",
        "bad": "Spam",
    }
    path = tmp_path / "all.mbox"
    path.write_text(mbox(*((subject, f"X-Gmail-Labels: {it}") for subject, it in labels.items())))
    assert [text.split()[0] for text in read_dataset([path]).samples] == ["good", "bad"]


@pytest.mark.parametrize("pattern", ["[Gmail].B*", "[Gmail].Bulk", "caught[0-9].eml"])
def test_brackets_in_a_pattern_are_a_set_or_part_of_a_name(tmp_path, pattern):
    for name in ("[Gmail].Bulk/caught1.eml", "work/kept1.eml"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(mail(name))
    data = read_dataset([tmp_path], ReadOptions(malicious=pattern))
    assert data.is_malicious.tolist() == [True, False]
    with pytest.raises(InputError, match="has a name that matches --malicious 'work/k"):
        read_dataset([tmp_path], ReadOptions(malicious="work/k*"))
