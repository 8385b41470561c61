import io
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pikepdf
import psutil
import pytest

from stockade._util import size_limits
from stockade._util.errors import InputError
from stockade.io.formats.pdf import parser, worker
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from stockade.io.schema import Schema
from stockade.io.sources.files import File, Location
from stockade.io.unlabelled.read import read_unlabelled
from stockade.samples.keywords import common_keywords
from tests.io.pdfs import pdf_with, revised

PLAIN = pdf_with()
SCRIPTED = pdf_with("/JavaScript", "/JavaScript")
MAIL = b"From: a@example.org\nTo: b@example.org\nSubject: hello\n\n"


@pytest.fixture
def read_files(write):
    def read_files(files, **options):
        for name, content in files.items():
            write(f"data/{name}", content)
        return read_dataset([Path("data")], ReadOptions(**options))

    return read_files


@pytest.fixture
def two_classes():
    return {
        "benign/a.pdf": PLAIN,
        "benign/b.pdf": PLAIN,
        "malicious/c.pdf": SCRIPTED,
        "malicious/d.pdf": SCRIPTED,
    }


def test_keys_and_values_count_but_not_strings_or_stream_data():
    source = b"<</J#61vaScript [/JS /JS (\\) /JS) /a#20b/#ff] /Length 3>>\nstream\n/JS\nendstream"
    added = worker.answer(revised(PLAIN, 9, source)) - worker.answer(PLAIN)
    trailer = {"/Prev": 1}
    assert added == {"/JavaScript": 1, "/JS": 2, "/a#20b": 1, "/#ff": 1, "/Length": 1} | trailer


def test_names_in_object_streams_count_once():
    data = pdf_with("/JavaScript", object_stream_mode=pikepdf.ObjectStreamMode.generate)
    counts = worker.answer(data)
    assert b"/JavaScript" not in data
    assert [counts[name] for name in ("/JavaScript", "/ObjStm", "/XRef", "/Root")] == [1, 1, 1, 1]


def test_only_the_latest_revision_counts():
    counts = worker.answer(revised(revised(PLAIN, 9, b"/Old"), 9, b"/New"))
    assert (counts["/Old"], counts["/New"]) == (0, 1)


def test_a_cut_file_never_gives_partial_counts():
    whole = revised(SCRIPTED, 9, b"[/Launch]")
    ends = range(0, len(whole), 3)
    for end in (it for it in ends if not len(SCRIPTED) - 8 <= it < len(SCRIPTED) + 7):
        assert worker.answer(whole[:end]) in ("damaged", worker.answer(whole)), end


@pytest.mark.parametrize("password", ["", "secret"])
def test_an_encrypted_file_is_read_if_it_opens_without_a_password(password):
    answer = worker.answer(pdf_with("/JS", encryption=pikepdf.Encryption("owner", password)))
    assert answer == "encrypted" if password else (answer["/JS"], answer["/Encrypt"]) == (1, 1)


def test_pdfs_are_known_by_content_and_counts_are_capped(write):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("benign/a.csv", PLAIN)
        archive.writestr("malicious/b", b"a preamble\n" * 50 + SCRIPTED)
        archive.writestr("malicious/c.eml", pdf_with(*["/JavaScript"] * 101))
        archive.writestr("__MACOSX/malicious/._c.pdf", b"\0\5\26\7")
        archive.writestr("manifest.csv", "file,header\na,%PDF-1.3\n")
    dataset = read_dataset([write("all.zip", packed.getvalue())])
    assert dataset.samples["/JavaScript"].tolist() == [0, 2, 100]
    assert (dataset.is_malicious.tolist(), dataset.unreadable) == ([False, True, True], 0)


def test_lost_files_are_named_and_counted_by_class(read_files, two_classes):
    lost = {
        "benign/locked.pdf": pdf_with(encryption=pikepdf.Encryption("owner", "user")),
        "malicious/cut": SCRIPTED[:-200],
        "malicious/empty.pdf": b"",
    }
    dataset = read_files(two_classes | lost | {"unsorted/e.pdf": PLAIN})
    assert (len(dataset), dataset.unreadable, dataset.unlabelled) == (4, 3, 1)
    assert dataset.notes[-2:] == (
        "Left out 1 PDF (encrypted): data/benign/locked.pdf.",
        "Left out 2 PDFs (damaged): data/malicious/cut, data/malicious/empty.pdf.",
    )
    assert "2 of 4 malicious and 1 of 3 benign" in dataset.warnings[0]


def test_a_class_that_is_wholly_lost_is_an_error(read_files):
    with pytest.raises(InputError, match=r"no PDF labelled malicious could be read.*damaged"):
        read_files({"benign/a.pdf": PLAIN, "malicious/b.pdf": PLAIN[:300]})


def test_any_folder_can_be_named_malicious(read_files):
    files = {"caught/a.pdf": SCRIPTED, "rest/b.pdf": PLAIN, "notes.txt": "sorted in May"}
    assert read_files(files, malicious="caught").is_malicious.tolist() == [True, False]


@pytest.mark.parametrize(
    "data",
    [
        {"benign/m": MAIL + b"hello", "malicious/m": MAIL + SCRIPTED},
        {"benign.csv": "links,size\n1,5\n", "malicious.csv": "links,size\n7,3\n"},
    ],
)
def test_pdfs_beside_other_data_need_no_pikepdf(read_files, two_classes, data, monkeypatch):
    monkeypatch.setitem(sys.modules, "pikepdf", None)
    dataset = read_files(two_classes | data)
    assert (len(dataset), dataset.keywords) == (2, None)
    assert "Passed over 4 files" in dataset.notes[-1]


def test_a_missing_pikepdf_names_the_extra(read_files, two_classes, monkeypatch):
    monkeypatch.setitem(sys.modules, "pikepdf", None)
    with pytest.raises(InputError, match=r'pip install "\.\[pdf\]"'):
        read_files(two_classes)


def test_a_worker_that_cannot_start_is_not_blamed_on_files(read_files, two_classes, monkeypatch):
    monkeypatch.setattr(parser, "_WORKER", Path("absent.py"))
    with pytest.raises(InputError, match="failed to load"):
        read_files(two_classes)


def test_rare_keywords_and_subset_fonts_are_no_columns():
    files = [{"/Type": 1, "/ABCDEF+Times": 1, f"/Im{at}": 9} for at in range(300)]
    for at in range(3):
        files[at] |= {"/JS": 1, "/Rare" if at else "/Other": 1}
    assert common_keywords(files) == ["/JS", "/Type"]
    assert len(common_keywords([{f"/g{at}": 1 for at in range(2000)}] * 2)) == 1000


MISBEHAVING_WORKER = """
import ctypes, runpy, sys, threading

worker = runpy.run_path({path!r})
answer = worker["answer"]

def misbehave(data):
    if data == b"crash":
        ctypes.pythonapi.Py_FatalError(b"on purpose")
    ballast = b"x" * 300 * 2**20 if data == b"grow" else None
    if data in (b"hang", b"grow"):
        threading.Event().wait()
    return answer(data)

worker["serve"].__globals__["answer"] = misbehave
worker["serve"](600)
"""


@pytest.mark.parametrize(
    ("data", "tightened", "fault"),
    [
        (b"crash", {}, "crashed the parser"),
        (b"hang", {"PDF_SECONDS": 0.1}, "over the time limit"),
        (b"grow", {"PDF_MEMORY": 200 * size_limits.MIB}, "over the memory limit"),
        (PLAIN, {"PDF_NAMES": 3}, "over the limit of distinct names"),
    ],
    ids=["crash", "hang", "grow", "names"],
)
def test_a_file_that_breaks_the_worker_costs_only_itself(
    write, monkeypatch, data, tightened, fault
):
    script = write("worker.py", MISBEHAVING_WORKER.format(path=worker.__file__))
    monkeypatch.setattr(parser, "_WORKER", script)
    source, children = Location("a.pdf", ("a.pdf",)), psutil.Process().children()
    with closing(parser.PdfParser()) as reader:
        with monkeypatch.context() as patch:
            for name, value in tightened.items():
                patch.setattr(size_limits, name, value)
            assert reader.read(File(source, data)).fault == fault
        assert reader.read(File(source, SCRIPTED)).keywords["/JavaScript"] == 2
    assert set(psutil.Process().children()) <= set(children)


def test_a_script_needs_no_main_guard(write, two_classes):
    for name, content in two_classes.items():
        write(name, content)
    code = "from pathlib import Path\nfrom stockade.io.read import read_dataset\n"
    script = write("script.py", code + "print(len(read_dataset([Path()])))")
    assert subprocess.check_output([sys.executable, script], text=True) == "4\n"


def test_public_pdfs(shared_data):
    dataset = read_dataset([shared_data / "pdf-samples"], ReadOptions(malicious="pdf20examples"))
    assert (len(dataset), dataset.unreadable) == (33, 2)
    pages = dict(
        zip((Path(it).name for it in dataset.names), dataset.samples["/Page"], strict=True)
    )
    assert (pages["pdflatex-4-pages.pdf"], pages["PDF 2.0 with offset start.pdf"]) == (4, 1)
    assert min(pages.values()) == 1


def test_a_damaged_file_named_by_its_hash_is_counted(read_files, two_classes):
    many = {f"benign/{number}.pdf": PLAIN for number in range(10)}
    assert read_files(two_classes | many | {"malicious/ffee12": b"\0\1\2" * 50}).unreadable == 1


def test_a_pdf_that_is_given_twice_is_not_taken_for_damaged(write, two_classes):
    for name, content in two_classes.items():
        write(f"data/{name}", content)
    paths = [Path("data"), Path("data/benign/a.pdf")]
    note = "Read only once what was given twice: data/benign/a.pdf."
    data = read_dataset(paths)
    assert (len(data), data.unreadable, data.notes[-1]) == (4, 0, note)
    read, notes = read_unlabelled(paths, Schema(columns=("/JavaScript",)))
    assert (len(read), notes) == (4, [note])
