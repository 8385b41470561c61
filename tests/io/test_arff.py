"""ARFF as Weka reads it."""

import pandas as pd
import pytest

from stockade._util.errors import InputError

HEAD = (
    "@relation r % made by hand\n@attribute n real {0.5}\n@ATTRIBUTE\t'the kind'{a,'b c'} % or d\n"
    "@attribute class {ham spam}\n@data % rows\n1,a,ham\n"
)


def table(declared, cells):
    rows = "".join(f"{at % 2},{cell},{('ham', 'spam')[at % 2]}\n" for at, cell in enumerate(cells))
    head = f"@relation r\n@attribute n real\n@attribute x {declared}\n@attribute class {{ham,spam}}"
    return f"{head}\n@data\n{rows}"


@pytest.mark.parametrize(
    "row",
    [
        "2,'b c',spam, {5}",
        "2,'b c',spam{0.5} % it's heavy",
        "2\t'b c'\tspam",
        '2 "b c" spam',
        "2,\t'b c'\t,spam,",
        "2,'b c',spam% a, b",
        r"2,'b\40c',spam",
        "2,b c,spam",
        "{0 2, 1 'b c', 2 spam}, {5}",
        "{0\t2,1 'b c'\t2 spam} % sparse",
        "2,'b c',spam\n\x1a",
    ],
)
def test_every_spelling_of_a_row_reads_the_same(read, row):
    dataset = read(HEAD + row, "data.arff")
    assert dataset.samples.to_dict("list") == {"n": [1, 2], "the kind": ["a", "b c"]}
    assert dataset.is_malicious.tolist() == [False, True]
    assert any("weights" in note for note in dataset.notes) == ("5}" in row)


@pytest.mark.parametrize("row", ["2,spam", "2,a, {5}", "2,a,spam,9", "{0 2, 1}", "{0 2", "{3 1}"])
def test_a_damaged_row_is_named(read, row):
    with pytest.raises(InputError, match="line 7 "):
        read(HEAD + row, "data.arff")


def test_quotes_keep_what_is_special_outside_them(read):
    dataset = read(table("string", [r"'50% {off}, it\'s'", '"a\\tb"'] * 2), "data.arff")
    assert dataset.samples["x"].tolist() == ["50% {off}, it's", "a\tb"] * 2


@pytest.mark.parametrize("values", [["None", "Some", "NA"], ["None", "1"], [*"12345" * 4, "more"]])
def test_only_a_question_mark_is_a_gap(read, values):
    declared = "{" + ",".join(dict.fromkeys(values)) + "}"
    column = read(table(declared, [*values, *values, "?"]), "data.arff").samples["x"]
    assert column.tolist()[:-1] == values * 2
    assert pd.isna(column.iloc[-1])


def test_a_class_may_be_called_none(read):
    text = "@relation r\n@attribute n real\n@attribute class {None,fraud}\n@data\n"
    dataset = read(text + "1,None\n2,fraud\n3,None\n", "data.arff", malicious="fraud")
    assert dataset.is_malicious.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("declared", "cell", "expected"),
    [
        ("date", "2024-02-01T13:05:00", "2024-02-01 13:05"),
        ('date "dd/MM/yyyy"', "01/02/2024", "2024-02-01"),
        ("DATE MM/dd/yy", "01/02/24", "2024-01-02"),
        ("date yyyyMMdd", "20240201", "2024-02-01"),
        ("date \"d MMM yyyy 'at' h:mm a Z\"", "'1 Feb 2024 at 1:05 PM +0100'", "2024-02-01 12:05"),
    ],
)
def test_dates_follow_their_declared_format(read, declared, cell, expected):
    dataset = read(table(declared, [cell, "?"] * 2), "data.arff")
    assert dataset.samples["x"].iloc[0] == pd.Timestamp(expected)


def test_a_relational_attribute_names_its_cure(read):
    with pytest.raises(InputError, match=r"line 3 .* relational"):
        read(table("relational", ["'1'"]), "data.arff")
