"""Files as Windows, spreadsheets and other programs leave them."""

import io
import zipfile

import numpy as np
import pytest

from stockade._util.errors import InputError
from stockade.io.read import read_dataset
from stockade.io.schema import Schema
from stockade.io.unlabelled.read import read_unlabelled
from tests.io.pdfs import pdf_with
from tests.io.test_tables import CSV, HEADER, LABELLED, ROWS, assert_is_the_table

JOINED = "\n".join([HEADER, *ROWS[:3], "\ufeff" + HEADER, *ROWS[3:], "\x1a"])
WITH_UNITS = "\n".join([HEADER, "EUR,[per mail],-,,", *ROWS])
NUMBERS = Schema(columns=("amount", "links"), numbers=frozenset({"amount", "links"}))


def ods():
    """Padded to the sheet's full extent, as LibreOffice does once whole rows are styled."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    padding = '<table:table-cell table:number-columns-repeated="1000"/></table:table-row>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row.split(',')))}{padding}"
        for row in (HEADER, *ROWS)
    )
    rows += f'<table:table-row table:number-rows-repeated="1048000">{padding}'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    return file.getvalue()


EXPORTS = {
    "joined.csv": lambda: JOINED,
    "units.csv": lambda: WITH_UNITS,
    "joined.jsonl": lambda: "".join(
        f"\ufeff{line}\n" for line in LABELLED.to_json(orient="records", lines=True).splitlines()
    ),
    "text.xls": lambda: CSV.replace(",", "\t"),
    "padded.ods": ods,
    "bytes.parquet": lambda: LABELLED.assign(
        country=[it.encode() for it in LABELLED.country]
    ).to_parquet(),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_reads_as_the_clean_table(read, name):
    assert_is_the_table(read(EXPORTS[name](), name))


@pytest.mark.parametrize(
    ("name", "content", "cure"),
    [
        ("page.xls", LABELLED.to_html(), "HTML.*save it as xlsx"),
        ("mail.msg", b"\xd0\xcf\x11\xe0" + bytes(500), "Outlook.*export"),
        ("unmarked.csv", CSV.encode("utf-16-le"), "save it as CSV in UTF-8"),
    ],
    ids=["HTML", "Outlook", "UTF-16 without a mark"],
)
def test_what_cannot_be_read_names_its_cure(read, name, content, cure):
    with pytest.raises(InputError, match=cure):
        read(content, name)


@pytest.mark.parametrize(("content", "note"), [(WITH_UNITS, "units"), (JOINED, "repeat")])
def test_units_and_headers_are_not_scored(write, content, note):
    found, notes = read_unlabelled([write("new.csv", content)], NUMBERS)
    assert found.samples["links"].tolist() == LABELLED.links.tolist()
    assert note in " ".join(notes)


def test_a_first_sample_with_words_for_numbers_is_scored(write):
    path = write("new.csv", "\n".join([HEADER, "unknown,,,,", *ROWS]))
    assert len(read_unlabelled([path], NUMBERS)[0]) == len(ROWS) + 1


def test_a_known_category_among_numbers_is_no_gap(read):
    content = "Zone,label\n1,spam\n2,ham\nNA,spam\n1,ham\n"
    zones = {"zone": frozenset({"1", "2", "NA"})}
    dataset = read(content, schema=Schema(columns=("zone",), categories=zones))
    assert dataset.samples["zone"].tolist() == ["1", "2", "NA", "1"]


def test_an_infinity_in_an_ignored_column_is_missing(write):
    schema = Schema(columns=("a", "ratio"), optional=frozenset({"ratio"}))
    found, _ = read_unlabelled([write("new.csv", "a,ratio\n1,inf\n2,0.5\n")], schema)
    np.testing.assert_equal(found.samples["ratio"].tolist(), [np.nan, 0.5])


def test_the_download_marks_of_windows_are_no_samples(write):
    for name in ("benign/a.pdf", "benign/b.pdf", "malicious/a.pdf", "malicious/b.pdf"):
        path = write(f"pdfs/{name}", pdf_with("/JS"))
        write(f"{path}:Zone.Identifier", "[ZoneTransfer]\r\nZoneId=3\r\n")
    assert len(read_dataset([path.parents[1]]).keywords) == 4
