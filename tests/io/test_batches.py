"""Neither the size of the batches nor the way of reading changes the samples."""

import gzip
import io
import json
import os
import random
import threading
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from stockade._util.errors import InputError
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from stockade.io.schema import Schema
from stockade.io.sources import files
from stockade.io.unlabelled.read import SampleReader, read_unlabelled
from tests.io.test_files import zipped

TABLE = Schema(
    columns=("amount", "links", "zone", "remark"),
    numbers=frozenset({"amount", "links"}),
    categories={"zone": frozenset({"007", "7", "NA", "W1"})},
    texts=frozenset({"remark"}),
)
NUMBERS = Schema(columns=(0, 1), numbers=frozenset({0, 1}))
PAIR = Schema(columns=("a", "b"), numbers=frozenset("ab"))
TEXT = Schema(is_text=True, labels=("ham", "spam"))
WORDS = ["win", "cash", "noon", "café", "007", '"hi"', "a,b", "c;d", "two\nlines", "back\\slash"]
RUSSIAN = ["скидка", "выигрыш", "деньги", "встреча", "отчет", "проект", "завтра", "письмо"]


def rows_of(seed, count=320):
    draw = random.Random(seed)
    return pd.DataFrame(
        {
            "id": [f"m{at}" for at in range(count)],
            "amount": [
                draw.choice([np.nan, *[draw.randrange(9999) / 4] * 30]) for _ in range(count)
            ],
            "links": [draw.randrange(1, 9) for _ in range(count)],
            "zone": [
                draw.choice(["007", "7"] if at > 250 else ["NA", "W1"]) for at in range(count)
            ],
            "remark": [" ".join(draw.choices(WORDS, k=4)) for _ in range(count)],
            "label": [draw.choice(["ham", "spam"]) for _ in range(count)],
        }
    )


def saved(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def joined(rows):
    """Two exports in one file, with blank lines, a title and totals."""
    first, second = (it.to_csv(index=False) for it in (rows[:280], rows[280:]))
    return f"Export\n\n{first}\n,,,,,\n\ufeff{second}Total,1,2,,,\n\n"


def arff(rows):
    cells = rows.fillna(-1).map(lambda it: json.dumps(it, ensure_ascii=False)).replace("-1.0", "?")
    head = "".join(f"@attribute {name} string\n" for name in rows)
    return f"@relation r\n{head}@data\n" + "".join(",".join(row) + "\n" for row in cells.to_numpy())


def mbox(rows):
    return "".join(
        f"From a\nX-Gmail-Labels: {'Spam' if it.label == 'spam' else 'Inbox'}\n"
        f"Content-Type: text/plain; charset=utf-8\nSubject: {it.id}\n\n{it.remark}\n\n"
        for it in rows.itertuples()
    )


def svmlight(rows):
    numbers, labels = rows[["amount", "links"]].fillna(0), rows.label == "spam"
    return b"# a comment\n\n" + saved(lambda file: dump_svmlight_file(numbers, labels, file))


def one_line(rows):
    return rows.remark.str.replace("\n", " ")


FORMS = {
    "plain.csv": lambda rows: rows.to_csv(index=False),
    "joined.csv": joined,
    "european.csv": lambda rows: rows.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "escaped.csv": lambda rows: rows.to_csv(index=False, doublequote=False, escapechar="\\"),
    "wide.tsv": lambda rows: (
        rows.to_csv(index=False, sep="\t").replace("\n", "\r\n").encode("utf-16")
    ),
    "unended.csv.gz": lambda rows: gzip.compress(rows.to_csv(index=False).rstrip().encode()),
    "table.zip": lambda rows: zipped({"a.csv": rows.to_csv(index=False)}),
    "lines.jsonl": lambda rows: rows.to_json(orient="records", lines=True),
    "whole.json": lambda rows: rows.to_json(orient="records", indent=1),
    "book.xlsx": lambda rows: saved(rows.to_excel, index=False, startrow=2),
    "table.parquet": lambda rows: saved(rows.to_parquet),
    "table.arff": arff,
    "rows.svm": svmlight,
    "takeout.mbox": mbox,
    "sms.txt": lambda rows: "".join(rows.label + '\t"' + one_line(rows) + "\n"),
}


def expected_of(name, rows):
    """The schema, and the samples as plain values."""
    if name == "rows.svm":
        return NUMBERS, rows[["amount", "links"]].fillna(0).to_numpy().tolist()
    if name == "takeout.mbox":
        return TEXT, (rows.id + "\n\n" + rows.remark).tolist()
    if name == "sms.txt":
        return TEXT, ('"' + one_line(rows)).tolist()
    return TABLE, plain(rows)


def plain(samples):
    if isinstance(samples, pd.DataFrame):
        return samples[list(TABLE.columns)].fillna({"amount": -1}).to_numpy().tolist()
    return samples.toarray().tolist() if sparse.issparse(samples) else samples


@pytest.fixture
def chunks_of(monkeypatch):
    def chunks_of(size):
        monkeypatch.setattr(files, "HEAD_BYTES", size)
        monkeypatch.setattr(files, "CHUNK_BYTES", size)

    return chunks_of


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", FORMS)
def test_every_batch_size_reads_the_samples_that_labelled_reading_does(
    write, chunks_of, name, seed
):
    rows = rows_of(seed)
    path, (schema, expected) = write(name, FORMS[name](rows)), expected_of(name, rows)
    labelled = read_dataset([path], schema=schema)
    assert plain(labelled.samples) == expected
    assert labelled.is_malicious.tolist() == (rows.label == "spam").tolist()
    whole, _ = read_unlabelled([path], schema)
    assert plain(whole.samples) == expected
    assert whole.names == labelled.names
    draw = random.Random(f"{name}{seed}")
    for size in (draw.randrange(150, 400), draw.randrange(400, 5000)):
        chunks_of(size)
        read, _ = read_unlabelled([path], schema)
        assert (plain(read.samples), read.names, read.places) == (
            expected,
            whole.names,
            whole.places,
        )


LONG = "1,2\n" * 300
OBJECTS = '{"a": 1, "b": 2, "label": 0}\n\n' * 300


@pytest.mark.parametrize("size", [97, 2**20])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", f'Title\n\na,b\n\n"1\n",2\n{LONG}\n1,2,3\n{LONG}', "line 308 has 3 cells"),
        ("a.csv", f"sep=,\r\na,b\r\n{LONG}5\n1,2\n", "line 303 has 1 cell"),
        ("a.csv", f'a,b\n{LONG}1,"2\n3\n', "line 302 has a quoted cell"),
        ("a.tsv", 'a\tb\n1\t"2\n' + "1\t2\n" * 300 + "1\t2\t3\n", "line 303 has 3 cells"),
        ("a.csv", "a;b\n\n" + "1;2\n" * 300 + "1;1.234\n", "line 303: '1.234' in column 'b'"),
        ("a.jsonl", OBJECTS + "[1]\n" + OBJECTS, "line 601 is no JSON object"),
        ("a.jsonl", OBJECTS + '{"a": }\n' + OBJECTS, "line 601 is not valid JSON"),
        ("a.svm", "# a\n\n" + "1 0:1\n" * 300 + "0 1:inf\n1 0:1\n", "line 303 has a value"),
    ],
    ids=range(8),
)
def test_a_refusal_names_the_true_line_after_all_before_it(
    write, chunks_of, size, name, content, message
):
    chunks_of(size)
    path, names = write(name, content), []
    with pytest.raises(InputError, match=message):
        read_dataset([path])
    batches = SampleReader(PAIR, ReadOptions(), lambda _: None).batches([path])
    with pytest.raises(InputError, match=message):
        names.extend(name for batch in batches for name in batch.names)
    assert len(names) in (300, 301)


def test_a_half_written_row_does_not_hide_the_quoting_of_those_before_it(write):
    path, texts = write("a.csv", 'id,text\n1,"a, b, c"\n2,"d, e"\n3,"f,\ng'), []
    batches = SampleReader(TEXT, ReadOptions(), lambda _: None).batches([path])
    with pytest.raises(InputError, match="line 4 has a quoted cell"):
        texts.extend(text for batch in batches for text in batch.samples)
    assert texts == ["a, b, c", "d, e"]


def test_a_refusal_names_the_row_of_the_sheet(read):
    rows = pd.DataFrame({"seen": ["31/01/2024", "02/02/2024", "01/31/2024"], "label": [0, 1, 0]})
    with pytest.raises(InputError, match="sheet row 7, column 'seen'"):
        read(saved(rows.to_excel, index=False, startrow=3), "book.xlsx")


@pytest.mark.parametrize("optional", [(), ("seen", "price", "ratio", "weight")])
def test_nothing_is_refused_over_a_column_that_the_model_does_not_read(write, optional):
    rows = "1;2;01/02/2024;1.234;inf;$1;x;y;0\n3;4;03/04/2024;56;1;2 kg;x;y;1\n"
    first = write("first.csv", "a;b;seen;price;ratio;weight;note;NOTE;label\n" + rows)
    second = write("second.csv", "b,a,other,other,label\n6,5,1,1,0\n")
    schema = Schema(
        columns=("a", "b", *optional), optional=frozenset(optional), takes_infinity=True
    )
    for read in (
        read_dataset([first, second], schema=schema),
        read_unlabelled([first, second], schema)[0],
    ):
        assert read.samples[["a", "b"]].to_numpy().tolist() == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize("through_a_pipe", [False, True])
def test_a_code_page_may_show_late(write, chunks_of, monkeypatch, through_a_pipe):
    chunks_of(2000)
    draw = random.Random(0)
    texts = ["see you at noon"] * 20_000 + [
        " ".join(draw.choices(RUSSIAN, k=7)) for _ in range(200)
    ]
    data = "".join(f"{text}\n" for text in texts).encode("cp1251")
    path = write("texts.txt", data)
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb") as pipe:
        sender = threading.Thread(target=lambda: (pipe.write(data), pipe.close()))
        if through_a_pipe:
            monkeypatch.setattr("sys.stdin", stdin)
            sender.start()
        read, notes = read_unlabelled([Path("-") if through_a_pipe else path], TEXT)
    assert read.samples == texts
    assert any("cp1251" in note for note in notes)


def test_nominal_values_that_look_like_gaps_reach_a_model(write):
    head = "@relation r\n@attribute zone {None,W1}\n@attribute label {ham,spam}\n@data\n"
    path = write("a.arff", head + "None,ham\nW1,spam\n")
    for known in ({}, {"zone": frozenset({"None", "W1"})}):
        schema = Schema(columns=("zone",), categories=known)
        for read in (read_dataset([path], schema=schema), read_unlabelled([path], schema)[0]):
            assert read.samples["zone"].tolist() == ["None", "W1"]


def test_one_stray_byte_does_not_garble_a_file_in_utf8(write):
    data = "\n".join(RUSSIAN * 3).encode() + b"\nun caf\xe9 tr\xe8s serr\xe9\n"
    assert read_unlabelled([write("texts.txt", data)], TEXT)[0].samples[:-1] == RUSSIAN * 3


@pytest.mark.parametrize(
    ("name", "content", "schema", "openings", "rest"),
    [
        ("a.csv", "a,b\n1,2\n\na,b\n3,4\n5,6\n", PAIR, ["1,2", "a,b", "3,4"], "a.csv, line 6"),
        ("a.txt", "\n".join([*RUSSIAN, ""]).encode("cp1251"), TEXT,
         [it.encode("cp1251").decode("cp1252") for it in RUSSIAN[:7]], "a.txt, line 8"),
        ("a", "From a\nX-Mozilla-Status: 0008\nTo: b\n\nx\n\nFrom a\nTo: c\n\ny\n\nFrom a\nTo:\n",
         TEXT, ["X-Mozilla-Status: 0008\nTo: b", "To: c"], "a, message 3"),
    ],
    ids=["a repeated header", "a code page", "deleted mail"],
)  # fmt: skip
def test_marks_that_the_first_release_saved_still_hold(
    write, name, content, schema, openings, rest
):
    path = write(name, content)
    progress = {str(path.resolve()): [len(openings), zlib.crc32("".join(openings).encode())]}
    [batch] = SampleReader(schema, ReadOptions(), lambda _: None, progress=progress).batches([path])
    assert batch.places == [rest]
