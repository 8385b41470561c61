"""Folders, archives, and labels from their names."""

import gzip
import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade.io.labelling.path_labels import labels_by_name
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset


def mail(subject):
    return f"From: a@example.org\nSubject: {subject}\n\nbody\n"


CORPUS = {
    "spam/2": mail("d"),
    "spam/1.eml": mail("c"),
    "spam/cmds": "mv 1 2\n",
    "easy_ham_2/cur/9:2,S": mail("b"),
    "easy_ham_2/cur/10:2,S": mail("a"),
    "easy_ham_2/dovecot.index": "\0\1\2\3",
    "unsorted/1": mail("e"),
    "__MACOSX/spam/._2": "\0\5\26\7",
}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content.encode()))
    return buffer.getvalue()


PACKED = {
    "zip": zipped(CORPUS),
    "tar": tarred(CORPUS),
    "tgz": tarred(CORPUS, "gz"),
    "tar.bz2": tarred(CORPUS, "bz2"),
    "tar.xz": tarred(CORPUS, "xz"),
    "zip.gz": gzip.compress(zipped(CORPUS)),
    "nested.zip": zipped({"inner.tgz": tarred(CORPUS, "gz")}),
}


def assert_is_the_corpus(dataset):
    assert dataset.samples == [f"{subject}\n\nbody" for subject in "abcd"]
    assert dataset.is_malicious.tolist() == [False, False, True, True]
    assert dataset.unlabelled == 1
    assert any("3 files" in note and "cmds" in note for note in dataset.notes)


def test_a_folder(write):
    for name, content in CORPUS.items():
        write(f"spam/{name}", content)
    assert_is_the_corpus(read_dataset([Path("spam")]))


@pytest.mark.parametrize("suffix", PACKED)
def test_an_archive_reads_as_its_folder_would(read, suffix):
    assert_is_the_corpus(read(PACKED[suffix], f"enron-spam.{suffix}"))


@pytest.mark.parametrize("suffix", PACKED)
@pytest.mark.parametrize("share", [0.3, 0.6])
def test_a_truncated_archive_is_refused(read, suffix, share):
    whole = PACKED[suffix]
    with pytest.raises(InputError, match="truncated"):
        read(whole[: int(len(whole) * share)], f"corpus.{suffix}")


@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("spam_2/1", "spam"),
        ("Maildir/.INBOX.Junk/cur/1", "junk"),
        ("Junk E-mail/1", "junk"),
        ("not_spam/1", "nonspam"),
        ("spam.mbox", "spam"),
        ("spam/work-ham/1", "ham"),
        ("ham/Re: is this spam.eml", "ham"),
        ("all/0001.farmer.spam.txt", "spam"),
        ("enron-spam-preprocessed/1", None),
        ("spamassassin/1", None),
        ("spam_or_ham/1", None),
        ("birmingham/1", None),
    ],
)
def test_the_nearest_telling_name_is_the_label(path, label):
    paths = [("home", "spam", *it.split("/")) for it in (path, "other/1")]
    assert labels_by_name(paths) == [label, None]


def test_mbox_files(write):
    ham = write("ham.mbox", f"From a\n{mail('a')}\nFrom a\n{mail('b')}")
    spam = write("spam.mbox.gz", gzip.compress(f"From a\n{mail('c')}".encode()))
    assert read_dataset([ham, spam]).names == [
        "ham.mbox, message 1",
        "ham.mbox, message 2",
        "spam.mbox.gz",
    ]
    with pytest.raises(InputError, match=r"junk\.mbox is empty"):
        read_dataset([ham, write("junk.mbox", "")])


def test_a_maildirs_inbox_is_ham_if_nothing_else_is(read):
    files = {f"Maildir/{folder}/1": mail(folder) for folder in (".Junk/new", ".Sent/cur", "cur")}
    dataset = read(zipped(files), "mail.zip")
    assert (dataset.is_malicious.tolist(), dataset.unlabelled) == ([True, False], 1)
    assert "inbox" in dataset.warnings[0]


@pytest.mark.parametrize(("bad", "good"), [("caught", "kept"), ("spam", "personal"), ("1", "0")])
def test_any_folder_can_be_named_as_malicious(write, bad, good):
    paths = [write(f"{bad}/a", mail("a")), write(f"{good}/b", mail("b"))]
    with pytest.raises(InputError, match="--malicious"):
        read_dataset(paths)
    named = read_dataset(paths, ReadOptions(malicious=bad))
    assert named.is_malicious.tolist() == [True, False]


def test_folders_of_bare_texts(read):
    files = {"ham/1.txt": "a, b", "ham/2.txt": "c", "ham/README": "about", "spam/1.txt": "d"}
    assert read(zipped(files), "texts.zip").samples == ["\n\na, b", "\n\nc", "\n\nd"]


def test_a_file_is_read_once_and_as_test_data_if_given_so(write):
    train, test = (write(f"data/{name}.csv", "n,label\n4,0\n9,1\n") for name in ("a", "b"))
    dataset = read_dataset([Path("data"), train.absolute()], test=[test])
    assert dataset.is_test.tolist() == [False, False, True, True]
    assert any("given twice" in note for note in dataset.notes)
    with pytest.raises(InputError, match="besides the --test data"):
        read_dataset([test], test=[test])


def test_a_link_that_loops_is_followed_once(write):
    write("data/a.csv", "n,label\n4,0\n9,1\n")
    Path("data/again").symlink_to(Path("data").absolute())
    assert len(read_dataset([Path("data")])) == 2


def test_mistaken_paths(write):
    with pytest.raises(InputError, match=r"cannot read gone\.csv: no such file"):
        read_dataset([Path("gone.csv")])
    with pytest.raises(InputError, match="found no mail, PDF or table"):
        read_dataset([write("docs/readme.md", "hello").parent])
    with pytest.raises(InputError, match="cannot be mixed"):
        read_dataset([write("spam.eml", mail("a")), write("a.csv", "n,label\n4,0\n")])


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("data.csv.gz", lambda text: gzip.compress(text.encode())),
        ("data.zip", lambda text: zipped({"data.csv": text})),
        ("data.tar.xz", lambda text: tarred({"data.csv": text}, "xz")),
        ("data.xlsx", lambda text: zipped({"[Content_Types].xml": text})),
    ],
)
def test_expansion_is_limited(read, monkeypatch, name, pack):
    monkeypatch.setattr(size_limits, "EXPANSION_FLOOR", size_limits.MIB)
    with pytest.raises(InputError, match=f"{name} expands to more than"):
        read(pack("0" * 4 * size_limits.MIB), name)


def test_size_depth_and_sheet_extent_are_limited(read, monkeypatch):
    packed = b"n,label\n4,0\n9,1\n"
    for _ in range(size_limits.ARCHIVE_DEPTH + 1):
        packed = gzip.compress(packed)
    with pytest.raises(InputError, match="levels deep"):
        read(packed)
    sheet = {"[Content_Types].xml": "", "xl/worksheets/a.xml": '<dimension ref="A1:XFD1048576"/>'}
    with pytest.raises(InputError, match="16,384 columns"):
        read(zipped(sheet), "data.xlsx")
    monkeypatch.setattr(size_limits, "FILE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read("n,label\n4,0\n9,1\n")
