"""Files in national code pages, and with byte-order marks."""

import codecs

import pytest

from stockade._util.decoding import to_text

ENGLISH = "ham;the notes of the meeting are in the usual place\n"
RUSSIAN = "Ваш выигрыш ждёт вас, получите деньги сегодня"
TEXTS = [
    ("cp1250", "Świetna oferta, dziękujemy za zakupy i życzymy miłego dnia"),
    ("cp1250", "Děkujeme za váš nákup, peníze přijdou na účet příští týden"),
    ("iso8859-2", "Świetna oferta, dziękujemy za zakupy, są już w drodze do państwa"),
    ("cp1251", RUSSIAN),
    ("koi8-r", RUSSIAN),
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
