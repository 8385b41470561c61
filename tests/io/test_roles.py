"""Which column is the label, which are text and which only identify rows."""

import hashlib

import numpy as np
import pandas as pd
import pytest

from stockade._util.errors import InputError
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from stockade.io.schema import Schema

ROWS = range(24)
IS_BAD = [row % 3 == 0 for row in ROWS]
SIZES = [row * 7 % 5 for row in ROWS]
SENTENCES = [f"please look at item {row} today" for row in ROWS]


def table(**columns):
    return pd.DataFrame({"size": SIZES, **columns}).to_csv(index=False)


def labels(bad, good):
    return [bad if is_bad else good for is_bad in IS_BAD]


@pytest.mark.parametrize(
    ("name", "bad", "good"),
    [
        ("Label ", "spam", "ham"),
        ("isFraud", 1, 0),
        ("class", True, False),
        ("Result", "yes", "no"),
        ("v1", "Phishing", "Legitimate"),
    ],
)
def test_the_label_is_found(read, name, bad, good):
    dataset = read(table(**{name: labels(bad, good), "flag": [0, 1] * 12}))
    assert dataset.is_malicious.tolist() == IS_BAD
    assert (dataset.malicious_label, dataset.benign_label) == (str(bad), str(good))
    assert list(dataset.samples) == ["size", "flag"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (
            {"a": labels(1, 0), "b": labels(0, 1)},
            {},
            r"--label \(columns with two values: 'a', 'b'",
        ),
        ({"spam": labels(1, 0), "fraud": labels(0, 1)}, {}, "any of 'spam', 'fraud'.*--label"),
        ({"label": labels(-1, 1)}, {}, "--malicious"),
        ({"label": labels(1, 0)}, {"label": "lable"}, "--label 'lable' is not among the columns"),
        ({"label": labels(1, 0)}, {"text": ("body",)}, "--text 'body' is not among"),
        ({"label": labels(1, 0)}, {"schema": Schema(columns=("age",))}, "lacks: 'age'"),
        ({"label": labels(1, 0)}, {"malicious": "spam"}, "not one of the labels"),
        ({"label": labels(1, 0)}, {"drop": ("size",)}, "no column is left"),
        ({"label": labels(1, 0)}, {"label": "label", "drop": ("label",)}, "cannot --drop"),
        ({"Ab": SIZES, "AB": SIZES}, {"label": "ab"}, "could mean any of"),
    ],
)
def test_what_is_unclear_names_the_option(read, columns, options, message):
    with pytest.raises(InputError, match=message):
        read(table(**columns), **options)


def test_options_ignore_case_and_spaces(read):
    content = table(Checked=labels("A", "B"), Note=SIZES, Other=SIZES)
    dataset = read(content, label=" checked", malicious="a", drop=("NOTE", "size"), text=("other",))
    assert dataset.is_malicious.tolist() == IS_BAD
    assert dataset.samples == [str(size) for size in SIZES]


def test_none_beside_one_other_label_is_a_class(read):
    assert read(table(target=labels("fraud", "none")), malicious="fraud").benign_label == "none"


def test_rows_without_a_label_are_counted(read):
    dataset = read("n,label\n4,spam\n,\n7,\n9,n/a\n2,ham\n")
    assert dataset.samples["n"].tolist() == [4, 2]
    assert dataset.unlabelled == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("counter", [100 + row for row in ROWS]),
        ("customer_id", [row * 977 % 1009 for row in ROWS]),
        ("digest", [hashlib.sha1(bytes([row // 2])).hexdigest() for row in ROWS]),
        ("where", [f"/mail/{row}.eml" for row in ROWS]),
        ("part", ["train", "test"] * 12),
        ("nothing", [None] * 24),
    ],
)
def test_columns_that_are_set_aside_are_noted(read, name, values):
    dataset = read(table(**{name: values}, label=labels(1, 0)))
    assert list(dataset.samples) == ["size"]
    assert any(note.startswith(f"Set aside column '{name}'") for note in dataset.notes)


def test_an_identifier_names_its_row(read):
    assert read(table(id=[f"t{row}" for row in ROWS], label=labels(1, 0))).names[3] == "t3"


def test_free_text_beside_other_columns(read):
    kinds = ["a long category name", "another long category name"] * 12
    dataset = read(table(remark=SENTENCES, kind=kinds, label=labels(1, 0)))
    assert dataset.text_columns == ("remark",)
    assert dataset.samples["remark"].tolist() == SENTENCES


def test_a_lone_column_of_strings_is_text(read):
    urls = [f"http://example.org/{row}" for row in ROWS]
    assert read(table(url=urls, label=labels("bad", "good")), drop=("size",)).samples == urls


def test_a_models_inputs_stay_columns_under_its_names(read):
    content = table(text=SENTENCES, id=list(ROWS), label=labels(1, 0))
    dataset = read(content, drop=("size",), schema=Schema(columns=("Text", "id")))
    assert list(dataset.samples) == ["Text", "id"]
    assert dataset.text_columns == ("Text",)


@pytest.mark.parametrize(
    "values", [labels("blocked", "sent"), np.add(labels(100, 0), np.arange(24) / 7)]
)
def test_a_column_that_gives_the_label_away_is_kept_and_pointed_out(read, values):
    dataset = read(table(action=values, label=labels(1, 0)))
    [warning] = dataset.warnings
    assert "'action' alone" in warning
    assert "--drop" in warning
    assert "action" in dataset.samples


def test_test_files_share_columns_and_types(write):
    train = write("train.csv", "n,seen,label\n1.5,31/01/2024,spam\n7,02/02/2024,ham\n")
    test = write("test.csv", "LABEL;Seen;N\nHAM;01/02/2024;2,5\n")
    dataset = read_dataset([train], test=[test])
    assert dataset.samples["n"].tolist() == [1.5, 7, 2.5]
    assert dataset.samples["seen"][2] == pd.Timestamp("2024-02-01")
    assert dataset.is_test.tolist() == [False, False, True]


def test_files_with_other_columns_do_not_mix(write):
    paths = [write("a.csv", "n,label\n4,0\n"), write("b.csv", "n,extra,label\n9,2,1\n")]
    with pytest.raises(InputError, match=r"differ in the columns 'extra'.*--drop"):
        read_dataset(paths)
    assert read_dataset(paths, ReadOptions(drop=("extra",))).samples["n"].tolist() == [4, 9]


def test_tables_without_a_label_column_take_their_names(write):
    paths = [write("benign.csv", "n,m\n4,0\n5,1\n"), write("malicious.csv", "n,m\n9,1\n")]
    assert read_dataset(paths).is_malicious.tolist() == [False, False, True]


def test_a_text_for_each_line(write):
    ham = ["see you at noon", "fine, thanks", "on my way home"]
    paths = [write("ham.txt", "\n".join(ham)), write("spam.txt", "win a prize\nfree cash now\n")]
    assert read_dataset(paths).samples == [*ham, "win a prize", "free cash now"]


@pytest.mark.parametrize("name", ["is_legit", "legitimate", "is ham", "NotSpam"])
def test_yes_is_not_taken_as_malicious_in_a_column_named_for_the_benign(read, name):
    content = table(**{name: labels(0, 1)})
    with pytest.raises(InputError, match="--malicious 0"):
        read(content, label=name)
    assert read(content, label=name, malicious="0").is_malicious.tolist() == IS_BAD
    assert read(table(**{name: labels("spam", "ham")}), label=name).is_malicious.tolist() == IS_BAD


def test_a_flag_named_like_a_class_does_not_win_over_class_words(read):
    table = "amount,phishing,decision\n5,true,fraud\n7,false,fraud\n9,true,legit\n"
    with pytest.raises(InputError, match="any of 'phishing', 'decision'; name it with --label"):
        read(table)
    assert read(table, label="decision").is_malicious.tolist() == [True, True, False]
    assert read(table.replace("decision", "label")).is_malicious.tolist() == [True, True, False]


def amounts(cells):
    rows = (f"{cell};{at % 3};{at % 2}\n" for at, cell in enumerate(cells))
    return "amount;links;label\n" + "".join(rows)


@pytest.mark.parametrize(
    ("credit", "debit"),
    [
        ("{}.30", "({}.30)"),
        ("${}.30", "(${}.30)"),
        ("$ {}.30", "$ ({}.30)"),
        ("{},30 €", "({},30 €)"),
        ("{},30 EUR", "({},30) EUR"),
    ],
)
def test_amounts_in_brackets_are_negative(read, credit, debit):
    dataset = read(amounts((debit if at % 2 else credit).format(at) for at in range(30)))
    assert dataset.samples.amount.tolist() == [(at + 0.3) * (-1) ** at for at in range(30)]


@pytest.mark.parametrize(("distinct", "fate"), [(30, "Set aside"), (4, "Took")])
def test_a_column_of_mixed_units_gets_a_true_note(read, distinct, fate):
    dataset = read(amounts(f"{'$€'[at % 2]}{at % distinct}.50" for at in range(30)))
    assert dataset.notes[-1].startswith(f"{fate} column 'amount'")
    assert "different units" in dataset.notes[-1]
