"""Files in national code pages, and with byte-order marks."""

import codecs
from pathlib import Path

import pytest

from stockade._util.decoding import to_text
from stockade._util.errors import InputError
from stockade._util.privacy import masked
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from stockade.io.schema import Schema
from stockade.io.unlabelled.read import SampleReader, read_unlabelled

ENGLISH = "ham;the notes of the meeting are in the usual place\n"
RUSSIAN = "Ваш выигрыш ждёт вас, получите деньги сегодня"
TEXTS = [
    ("cp1250", "Świetna oferta, dziękujemy za zakupy i życzymy miłego dnia"),
    ("cp1250", "Děkujeme za váš nákup, peníze přijdou na účet příští týden"),
    ("iso8859-2", "Świetna oferta, dziękujemy za zakupy, są już w drodze do państwa"),
    ("cp1251", RUSSIAN),
    *((it, RUSSIAN) for it in ("koi8-r", "iso8859-5")),
    ("cp1252", "Grüße aus München, die Preise für März: 5 €"),
    ("cp1253", "Κερδίσατε ένα δώρο, απαντήστε σήμερα"),
    ("gb18030", "恭喜您中奖了请今天领取现金优惠"),
    ("cp932", "おめでとうございます。現金が当選しました C:\\mail ~"),
    ("cp949", "축하합니다 오늘 현금을 받으세요"),
    *((it, f"{RUSSIAN} 会議") for it in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
]


@pytest.mark.parametrize(("codec", "text"), TEXTS)
@pytest.mark.parametrize("english_rows", [0, 5000])
def test_a_code_page_is_detected_wherever_its_letters_start(codec, text, english_rows):
    table = "label;text\n" + ENGLISH * english_rows + f"spam;{text}\n" * 30
    assert to_text(table.replace("\n", "\r\n").encode(codec)) == table


@pytest.mark.parametrize(
    ("codec", "places"),
    [
        *(
            ("cp1252", it)
            for it in ("España", "£20", "Málaga/A Coruña", "Århus/Malmø", "Perù/città")
        ),
        ("cp1252", "crédit/débit/à vue"),
        ("cp1250", "Plzeň/České Budějovice"),
        ("cp1251", "да/нет"),
    ],
)
def test_a_few_words_among_numbers(codec, places):
    table = "".join(f"{n * 37},{it},legit\n" for n in range(40) for it in places.split("/"))
    assert to_text(table.encode(codec)) == table


@pytest.mark.parametrize("rows", [500, 5000])
def test_one_late_pound_sign(rows):
    table = ENGLISH * rows + "spam;win £500 now\n"
    assert to_text(table.encode("cp1252")) == table


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"", ""),
        (codecs.BOM_UTF8, ""),
        (codecs.BOM_UTF16_LE, ""),
        (codecs.BOM_UTF16_BE + "é,1".encode("utf-16-be"), "é,1"),
        (codecs.BOM_UTF8 + RUSSIAN.encode("cp1251"), RUSSIAN),
        ('<meta charset="koi8-r">é'.encode(), '<meta charset="koi8-r">é'),
    ],
)
def test_marks_and_declarations(data, text):
    assert to_text(data) == text


def test_a_table_in_a_code_page_keeps_its_words(read):
    table = "label;text\n" + f"spam;{RUSSIAN}\nham;Завтра встреча, отчёт уже готов\n" * 20
    assert read(table.encode("cp1251"), "messages.csv").samples[0] == RUSSIAN


GERMAN = "Grüße aus München"
TABLE = "label;text\n" + f"spam;{GERMAN}\nham;see you at noon\n" * 20
ARFF = "@relation r\n@attribute text string\n@attribute class {ham,spam}\n@data\n"
ONE_TEXT = Schema(is_text=True, labels=("ham", "spam"))


def encoding_notes(*paths):
    """The notes on encodings, which are the same for training and for scoring."""
    readings = read_dataset(paths).notes, read_unlabelled(paths, ONE_TEXT)[1]
    labelled, unlabelled = ([it for it in notes if "encoding" in it] for notes in readings)
    assert labelled == unlabelled
    return labelled


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", TABLE.encode("cp1252")),
        ("a.csv", TABLE.encode() + f"spam;{GERMAN}\n".encode("cp1252")),
        ("a.arff", (ARFF + f"'{GERMAN}',spam\n'see you',ham\n" * 9).encode("cp1252")),
    ],
    ids=["table", "one line", "arff"],
)
def test_a_note_names_the_file_and_its_code_page(write, name, data):
    assert encoding_notes(write(name, data)) == [
        f"Took the encoding of 1 file to be cp1252: {name}. "
        "A few accents can be misjudged; if they are, save as UTF-8."
    ]


def test_one_note_serves_many_files_and_can_hide_their_names(write):
    for number in range(5):
        write(f"data/ham/alice{number}.txt", GERMAN.encode("cp1252"))
        write(f"data/spam/{number}.txt", RUSSIAN.encode("cp1251"))
    [note] = encoding_notes(Path("data"))
    assert "10 files to be cp1252, cp1251: data/ham/alice0.txt (cp1252), " in note
    assert "data/spam/0.txt (cp1251) and 4 more" in note
    assert "alice" not in masked(note)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_gets_no_note(write, codec):
    rows = f"'{GERMAN}',spam\n'see you',ham\n" * 9
    assert encoding_notes(write("a.csv", TABLE.encode(codec))) == []
    assert encoding_notes(write("a.arff", (ARFF + rows).encode(codec))) == []


def test_mail_gets_no_note(write):
    for folder in ("ham", "spam"):
        write(f"data/{folder}/1.eml", f"From: a@example.org\n\n{GERMAN}\n".encode("cp1252"))
    assert encoding_notes(Path("data")) == []


def test_rows_before_a_fault_come_with_the_note(write):
    path, notes = write("a.csv", (TABLE + "spam;one;too many\n").encode("cp1252")), []
    with pytest.raises(InputError, match="line 42"):
        list(SampleReader(ONE_TEXT, ReadOptions(), notes.append).batches([path]))
    assert any("cp1252: a.csv" in note for note in notes)
