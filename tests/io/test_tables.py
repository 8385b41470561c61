"""One table, saved in every way that people save tables, always reads the same."""

import gzip
import io
import lzma
import sys

import numpy as np
import pandas as pd
import pytest

from stockade._util.errors import InputError
from stockade.io.schema import Schema

FRAME = pd.DataFrame(
    {
        "amount": [1234.5, 20.25, 0.5, 98765.75, 7.0, 300.125],
        "links": [1200, 0, 3, 3, 45, 7],
        "country": ["España", "DE", "DE", "España", "DE", "DE"],
        "secure": [True, False, True, True, False, False],
    }
)
LABELS = ["fraud", "legit", "legit", "fraud", "legit", "fraud"]
LABELLED = FRAME.assign(label=LABELS)
CSV = LABELLED.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines()
EUROPEAN = LABELLED.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")
ARFF = (
    "% comment\n@RELATION r\n@attribute amount real\n@attribute links {0,3,7,45,1200}\n"
    "@attribute 'country' string\n@attribute secure {True,False}\n"
    "@attribute verdict_given {fraud,legit}\n@data\n" + "\n".join(ROWS).replace("DE", "'DE'")
)


def saved(method, **options):
    buffer = io.BytesIO()
    getattr(LABELLED, method)(buffer, **options)
    return buffer.getvalue()


def assert_is_the_table(dataset):
    pd.testing.assert_frame_equal(dataset.samples, FRAME)
    assert dataset.is_malicious.tolist() == [label == "fraud" for label in LABELS]


SPELLINGS = {
    "plain": CSV,
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "padded": CSV.replace(",", ", "),
    "quoted": LABELLED.to_csv(index=False, quoting=1),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234,5;1200", "1.234,5;1.200"),
    "thousands spaces": EUROPEAN.replace("98765", "98\xa0765"),
    "thousands commas": CSV.replace("1234.5,1200", '"1,234.5","1,200"'),
    "currency": "\n".join([HEADER, *("$" + row for row in ROWS)]),
    "utf-16": EUROPEAN.encode("utf-16"),
    "cp1252": CSV.encode("cp1252"),
    "bom": CSV.encode("utf-8-sig"),
    "decomposed accents": CSV.replace("ñ", "n\u0303", 1),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": "Export, May 2024\n\n" + CSV,
    "padded title": "Export;;;;\n;;;;\nBy:;risk team;;;\n" + EUROPEAN,
    "empty rows": "\n".join([HEADER, "", *ROWS[:3], ",,,,", "  ", *ROWS[3:], ",,,,", ""]),
    "empty column": CSV.replace("\n", ",\n"),
    "separator after the data only": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "totals": CSV + "Total,1258,,,\n",
    "footer": CSV + "(6 rows)\n",
    "label case": CSV.replace("fraud", " FRAUD ", 1).replace("legit", "Legit", 1),
    "pandas index": LABELLED.to_csv(),
    "R row names": "\n".join([HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_csv_file_reads_the_same(read, spelling):
    assert_is_the_table(read(SPELLINGS[spelling]))


FORMATS = {
    "data.CSV.gz": lambda: gzip.compress(CSV.encode()),
    "data.xz": lambda: lzma.compress(CSV.encode()),
    "data.xlsx": lambda: saved("to_excel", index=False, startrow=2, startcol=1),
    "data.parquet": lambda: saved("to_parquet"),
    "data.jsonl": lambda: LABELLED.to_json(orient="records", lines=True),
    "records.json": lambda: LABELLED.to_json(orient="records", indent=2),
    "columns.json": LABELLED.to_json,
    "split.json": lambda: LABELLED.to_json(orient="split"),
    "data.arff": lambda: ARFF,
    "arff.txt": lambda: ARFF,
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_reads_the_same(read, name):
    assert_is_the_table(read(FORMATS[name](), name))


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_file_reads_or_gives_one_line(read, name):
    whole = FORMATS[name]()
    whole = whole.encode() if isinstance(whole, str) else whole
    messages = []
    for at in np.random.default_rng(0).integers(len(whole), size=6):
        for damaged in (whole[:at], whole[:at] + b'\xff"\0' + whole[at + 3 :]):
            try:
                read(damaged, name)
            except InputError as error:
                messages.append(str(error))
    assert messages
    assert all(name in message and message.isprintable() for message in messages)


def test_what_is_passed_over_is_noted(read):
    notes = " ".join(read("Export\n" + CSV + "Total,1258,,,\n").notes)
    assert "1 row above the table, from 'Export'" in notes
    assert "row of totals" in notes


@pytest.mark.parametrize("separator", [",", " ", "   "])
def test_columns_without_a_header_are_named_by_position(read, separator):
    dataset = read("1,5,0.5\n0,6,1.5\n0,9,2.5\n".replace(",", separator), "data.txt")
    assert dataset.samples.to_dict("list") == {"1": [5, 6, 9], "2": [0.5, 1.5, 2.5]}
    assert dataset.names[2] == "data.txt, row 3"


def test_a_header_of_column_numbers_is_a_header(read):
    dataset = read("0,1,2,3,y\n5,5,5,5,1\n6,6,6,6,0\n")
    assert dataset.samples["3"].tolist() == [5, 6]


def test_stray_quotes_join_no_rows(read):
    texts = ['"Hello there', "None", 'it is 5 feet 2"', "", "NA", "null"]
    rows = [f"{label}\t{text}\n" for label, text in zip(["ham", "spam"] * 3, texts, strict=True)]
    assert read("".join(rows), "sms").samples == texts


def test_quoted_texts_keep_their_separators_quotes_and_lines(read):
    texts = ['say "hi", then go', "two\nlines here", "x" * 200_000, " indented text"]
    frame = pd.DataFrame({"text": texts, "spam": [1, 0, 1, 0]})
    assert read(frame.to_csv(index=False)).samples == texts
    assert read(frame.to_csv(index=False, doublequote=False, escapechar="\\")).samples == texts


def test_strays_in_a_numeric_column_become_missing_and_are_counted(read):
    cells = ["1(1)", "inf", "n/a", "", *["3", "5"] * 10]
    dataset = read("n,label\n" + "".join(f"{cell},{at % 2}\n" for at, cell in enumerate(cells)))
    np.testing.assert_array_equal(dataset.samples["n"][:5], [np.nan] * 4 + [3])
    assert any("2 cells in 2 rows" in note for note in dataset.notes)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y",
     "%d-%b-%y", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%SZ", "%a, %d %b %Y 01:00:00 +0100"],
)  # fmt: skip
def test_dates_in_any_spelling(read, spelling):
    dates = pd.to_datetime(["2024-01-02", "2024-03-31", None, "2023-12-05"])
    frame = pd.DataFrame({"seen": dates.strftime(spelling), "label": [0, 1, 0, 1]})
    assert read(frame.to_csv(index=False)).samples["seen"].tolist() == dates.tolist()


def test_an_unclear_date_stops_unless_it_is_dropped_or_kept(read):
    table = "seen,n,label\n01/02/2024,4,0\n03/04/2024,9,1\n"
    with pytest.raises(InputError, match=r"'01/02/2024' could have the day or the month.*--drop"):
        read(table)
    assert list(read(table, drop=("seen",)).samples) == ["n"]
    kept = read(table, schema=Schema(columns=("seen",)))
    assert kept.samples["seen"].tolist() == ["01/02/2024", "03/04/2024"]


def test_the_largest_sheet_is_read_with_those_like_it(read):
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame({"about": ["an export"]}).to_excel(writer, sheet_name="notes", index=False)
        LABELLED[:4].to_excel(writer, sheet_name="May", index=False)
        LABELLED[4:].to_excel(writer, sheet_name="June", index=False)
    dataset = read(book.getvalue(), "data.xlsx")
    assert_is_the_table(dataset)
    assert any("'notes'" in note for note in dataset.notes)


def test_nested_json_fields_become_columns(read):
    lines = '{"a": {"b": 4}, "spam": true}\n{"a": {"b": 9}, "spam": false}\n'
    assert read(lines, "data.jsonl").samples.to_dict("list") == {"a.b": [4, 9]}


def test_sparse_arff_rows(read):
    head = "@relation r\n@attribute a real\n@attribute b real\n@attribute c {no,yes}\n@data\n"
    dataset = read(head + "{0 5, 2 yes}\n{1 ?}\n{}\n", "data.arff")
    np.testing.assert_array_equal(dataset.samples, [[5, 0], [0, np.nan], [0, 0]])
    assert dataset.is_malicious.tolist() == [True, False, False]


def test_parquet_without_pyarrow_names_the_install_command(read, monkeypatch):
    data = saved("to_parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r'pip install "\.\[parquet\]"'):
        read(data, "data.parquet")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data.csv is empty"),
        (b"\xef\xbb\xbf", "data.csv is empty"),
        (",,\n,,\n", "holds no rows"),
        (HEADER, "holds no rows"),
        (bytes(range(256)) * 9, "is not text"),
        (CSV[:-14], "line 7 has 3 cells where 5 are expected"),
        (CSV.replace("DE", "D,E", 1).replace("45,", ""), "line 3 has 6 cells"),
        ('text,label\n"a b",0\n"c d",1\n"e f",1\n"cut sh', "line 5 has a quoted cell"),
        (CSV.replace("legit", "fraud"), "only one class"),
        ("n;label\n1.234;0\n56;1\n", "'1.234' in column 'n' could be a fraction or thousands"),
        ("d,label\n31/01/2024,0\n01/31/2024,1\n", "has the day first and"),
    ],
)
def test_bad_tables(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
