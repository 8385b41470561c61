import csv
import gzip
import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from stockade import load, save
from stockade.io.read import read_dataset
from stockade.io.sources import files
from stockade.models.recipes import featuriser
from tests.io.pdfs import pdf_with

TEXTS = ["Win cash, now", "No, see you at noon", "1,000 cash prizes", "Ok"]
MIXED = ["id", "zip", "amount", "vip", "day", "comment", "label"]


def hardened(samples, labels, malicious, text_columns=()):
    """Saves model.skops in the shape that `harden` gives it."""
    classifier = FixedThresholdClassifier(
        LogisticRegression(),
        threshold=np.float64(0.25),
        pos_label=malicious,
        response_method="decision_function",
    )
    steps = [("features", featuriser(samples, text_columns)), ("classifier", classifier)]
    model = Pipeline(steps).fit(samples, labels)
    save(model, "model.skops")
    return model


def scores_of_training_file(name):
    data = read_dataset([Path(name)])
    labels = np.where(data.is_malicious, data.malicious_label, data.benign_label)
    model = hardened(data.samples, labels, data.malicious_label, data.text_columns)
    return model.decision_function(data.samples)


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.fixture
def classify(run):
    def classify(*arguments):
        done = run("classify", "model.skops", *arguments)
        assert done.status == 0, done.err
        return list(csv.DictReader(io.StringIO(done.out)))

    return classify


@pytest.fixture
def scores(classify):
    return lambda *arguments: pytest.approx([float(row["score"]) for row in classify(*arguments)])


@pytest.fixture
def text_scores(run):
    return hardened(TEXTS, ["spam", "ham"] * 2, "spam").decision_function(TEXTS)


def mixed_rows():
    random = np.random.default_rng(0)
    rows = [
        [
            f"{at:03}",
            ["007", "7", "W1", "1.50", "", " W1 "][at % 6],
            f"{random.integers(99)},5 €",
            ["true", "false", ""][at % 3],
            f"{at % 28 + 1:02}/03/2024",
            " ".join(random.choice(["win", "cash", "noon", "007", "café", "soon"], 4)),
            random.choice(["spam", "ham"]),
        ]
        for at in range(60)
    ]
    rows[1][2], rows[2][2], rows[3][5], rows[4][5] = "", "unknown", "007", ""
    return rows


def lines(*rows):
    return "".join(";".join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "columns", [(0, 1, 2, 3, 4, 5, 6), (5, 3, 2, 1)], ids=["as trained", "reordered and fewer"]
)
def test_a_row_alone_scores_as_in_training(scores, columns):
    rows = mixed_rows()
    expected = scores_of_training_file(write("all.csv", lines(MIXED, *rows)))
    assert expected == scores("all.csv")
    alone = [
        write(f"{at}.csv", lines(*([it[column] for column in columns] for it in (MIXED, row))))
        for at, row in enumerate(rows[:8])
    ]
    for at, name in enumerate(alone):
        assert expected[at : at + 1] == scores(name)
    assert expected[:8][::-1] == scores(*alone[::-1])


def test_audit_reads_the_training_file_and_keeps_the_threshold(run):
    expected = scores_of_training_file(write("all.csv", lines(MIXED, *mixed_rows())))
    is_spam = np.array([row[-1] == "spam" for row in mixed_rows()])
    record = run("audit", "all.csv", "--model", "model.skops", "--budget", 1, "--json").record
    [result] = record["models"]
    assert result["threshold"] == 0.25
    assert result["detection_rate"][0] == pytest.approx((expected[is_spam] >= 0.25).mean())


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 0, 1, 2]], ids=["label last", "label first"])
@pytest.mark.parametrize("has_header", [True, False])
def test_rows_without_a_header(table, scores, order, has_header):
    table = table.drop(columns="id").astype({"links": "Int64"})
    table.loc[1, ["links", "account age"]] = None
    table.iloc[:, order].to_csv("all.csv", index=False, header=has_header)
    expected = scores_of_training_file("all.csv")
    for rows in (slice(0, 1), slice(1, 2), slice(1, 4), slice(None)):
        for columns in (order, [0, 1, 2]):
            table.iloc[rows, columns].to_csv("new.csv", index=False, header=False)
            assert expected[rows] == scores("new.csv")


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("new.txt", "", "{}"),
        ("new.csv", "", '"{}"'),
        ("new.csv", "", "{}"),
        ("new.csv", "text\n", "{}"),
        ("new.csv", "v1,v2\n", 'spam,"{}"'),
        ("new.csv", "content\n", "{}"),
        ("new.csv", "", 'ham,"{}"'),
        ("new", "", "ham\t{}"),
        ("new", "id,Message,sender\n", '1,"{}",Ann'),
        ("new.jsonl", "", '{{"text": "{}", "label": null}}'),
        ("new.mbox", "", "From a\nSubject:\nTo: b\n\n{}\n"),
    ],
)
def test_texts_in_every_form(text_scores, scores, name, header, line):
    for rows in (slice(None), *(slice(at, at + 1) for at in range(len(TEXTS)))):
        write(name, header + "".join(line.format(text) + "\n" for text in TEXTS[rows]))
        assert text_scores[rows] == scores(name)


@pytest.mark.parametrize(("content", "reason"), [("id\n1\n", "--text"), ("id,text\n", "no rows")])
def test_neither_identifiers_nor_a_header_pass_for_texts(run, text_scores, content, reason):
    run("classify", "model.skops", write("new.csv", content)).assert_refused(reason)


def test_text_files_hold_a_message_each_or_on_each_line(text_scores, scores, classify):
    files = [write(f"new/{at}.txt", text.replace(" ", "\n")) for at, text in enumerate(TEXTS)]
    assert text_scores == scores("new")
    assert text_scores == scores(*files)
    assert text_scores[:1] == scores(files[0], "--each", "file")
    assert classify(files[0])[2]["name"] == "new/0.txt, line 3"
    assert len(classify("new", "--each", "line")) == 12


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(text_scores, scores, monkeypatch, pack):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(pack("\n".join(TEXTS).encode()))))
    assert text_scores == scores("-")


@pytest.mark.parametrize(("malicious", "benign"), [(-1, 1), (0, 1)])
def test_the_file_knows_its_malicious_label(run, classify, malicious, benign):
    labels = [malicious, benign] * 2
    model = hardened(TEXTS, labels, malicious)
    pd.DataFrame({"text": TEXTS, "label": labels}).to_csv("new.csv", index=False)
    rows = classify("new.csv")
    assert [int(row["label"]) for row in rows] == model.predict(TEXTS).tolist() == labels
    assert [float(row["score"]) > 0.25 for row in rows] == [True, False] * 2
    assert {row["label"] for row in classify("new.csv", "--threshold", 9)} == {str(benign)}
    [result] = run("audit", "new.csv", "--model", "model.skops", "--json").record["models"]
    assert (result["threshold"], result["detection_rate"][0]) == (0.25, 1)


def test_names_are_no_formulas(run, text_scores, classify):
    names = ["=1+1", "@x", "-2+3", "a;=1", "-7", "007"]
    pd.DataFrame({"id": names, "text": "noon"}).to_csv("new.csv", index=False)
    inert = ["'=1+1", "'@x", "'-2+3", "a;'=1", "-7", "007"]
    assert [row["name"] for row in classify("new.csv")] == inert
    record = run("classify", "model.skops", "new.csv", "--json", "--out", "out").record
    assert [sample["name"] for sample in record["samples"]] == names
    assert Path("out/scores.csv").read_text() == run("classify", "model.skops", "new.csv").out


@pytest.mark.parametrize("first", [0, 1])
def test_svmlight_rows_keep_their_columns(run, scores, first):
    rows = np.array([[1, 0, 0], [0, 2, 0], [0, 1, 3], [0, 0, 0]])
    dump_svmlight_file(rows, [1, 0, 1, 0], "all.svm", zero_based=not first)
    expected = scores_of_training_file("all.svm")
    assert expected == scores("all.svm")
    write("new", f"{1 + first}:2 99:1")
    assert expected[1:2] == scores("new", "--first-column", first)
    run("classify", "model.skops", "new").assert_refused("count from 0 or 1")


@pytest.mark.parametrize("first", [0, 1])
def test_a_hardened_model_knows_where_svmlight_counts_from(run, scores, first):
    random = np.random.default_rng(0)
    rows = random.integers(4, size=(200, 5))
    labels = np.where(rows[:, 2] + random.random(200) > 2, 1, 0)
    dump_svmlight_file(rows, labels, "all.svm", zero_based=not first)
    assert run("harden", "all.svm", "--budget", 3, "--out", ".").status == 0
    rows[:, [0, -1]] = 0
    dump_svmlight_file(rows, labels, "middle.svm", zero_based=not first)
    expected = load("model.skops").decision_function(sparse.csr_matrix(rows.astype(float)))
    assert expected.tolist() == scores("middle.svm")


def test_an_unreadable_pdf_keeps_its_row(run, classify):
    hardened(pd.DataFrame({"/JS": [0, 3], "/Rare": [1, 0]}), ["benign", "malicious"], "malicious")
    for name, content in (("a", pdf_with(*["/JS"] * 3)), ("b", b"%PDF-"), ("c", pdf_with())):
        write(f"new/{name}.pdf", content)
    assert [row["label"] for row in classify("new")] == ["malicious", "", "benign"]
    done = run("classify", "model.skops", "new/b.pdf")
    assert done.out == "name,score,label\nnew/b.pdf,,\n"
    assert "new/b.pdf has no score: " in done.err


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosters_with_categories(request, run, table, library):
    table.loc[2, "country"] = None
    samples = table[["links", "account age", "country"]].astype({"country": "category"})
    module = request.getfixturevalue(library)
    kind = module.LGBMClassifier if library == "lightgbm" else module.XGBClassifier
    model = kind(n_estimators=5, n_jobs=1, enable_categorical=True)
    expected = model.fit(samples, table.label == "spam").predict_proba(samples)[:, 1]
    (model.booster_ if library == "lightgbm" else model).save_model("model.json")
    for at in range(4):
        table[at : at + 1].to_csv("new.csv", index=False)
        [sample] = run("classify", "model.json", "new.csv", "--json").record["samples"]
        assert sample["score"] == pytest.approx(expected[at])


def test_a_model_without_column_names(run, table, scores):
    numbers = table[["links", "account age"]].to_numpy()
    model = LogisticRegression().fit(numbers, table.label)
    save(model, "model.skops")
    assert model.decision_function(numbers) == scores("data.csv", "--drop", "country")
    run("classify", "model.skops", "data.csv").assert_refused("takes 2 unnamed columns")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "is empty"),
        ("links,account age,country\n", "no rows"),
        ("links,country\n1,de\n", "lacks: 'account age'"),
        ("links;account age;country\n1.234;5;de\n", "fraction or thousands"),
        ("links,account age,country\n" + "many,5,de\n" * 9, "numbers, but it holds 'many'"),
        ("1,2\n", "takes 3 columns"),
        ("Subject: hello\n\nthere", "samples are texts"),
    ],
)
def test_refusals(run, table, content, reason):
    scores_of_training_file("data.csv")
    run("classify", "model.skops", write("new", content)).assert_refused(reason)


@pytest.fixture
def pair_model(run):
    rows = pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, 0, 1, 0]})
    save(LogisticRegression().fit(rows, [0, 0, 1, 1]), "model.skops")


def test_a_repeated_header_is_no_sample_for_either_command(run, classify, pair_model):
    write("new.csv", "a,b\n1,2\n3,4\na,b\n5,6\n")
    write("clean.csv", "a,b\n" + "".join(f"{at / 40},{at % 2}\n" for at in range(200)))
    assert [row["name"] for row in classify("new.csv")] == [f"new.csv, row {n}" for n in (1, 2, 3)]
    watched = run("monitor", "model.skops", "new.csv", "--reference", "clean.csv", "--json")
    assert watched.record["samples"] == 3


def test_a_late_bad_row_is_named_and_leaves_no_output(run, pair_model, monkeypatch):
    monkeypatch.setattr(files, "HEAD_BYTES", 4000)
    write("out/scores.csv", "earlier")
    write("new.csv", "a,b\n\n" + "1,2\n" * 3000 + "1,\n1,2\n")
    for options in ((), ("--out", "out")):
        done = run("classify", "model.skops", "new.csv", *options)
        done.assert_refused("new.csv, line 3003 has no value for 'b'")
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"]


def test_memory_does_not_grow_with_the_input(run, pair_model, monkeypatch):
    def peak(count):
        write("new.csv", "a,b,note\n" + f"1,2,{'x' * 60}\n" * count)
        tracemalloc.start()
        try:
            assert run("classify", "model.skops", "new.csv", "--out", "out").status == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(files, "CHUNK_BYTES", 2**18)
    peak(10)
    assert peak(12_000) * 1.3 > peak(48_000)
    assert Path("out/scores.csv").read_text().count("\n") == 48_001


def test_a_missing_text_is_the_empty_one(scores):
    model = hardened(TEXTS, ["spam", "ham"] * 2, "spam")
    write("new.jsonl", '{"id": 1, "text": "noon"}\n{"id": 2, "text": null}\n{"id": 3}\n')
    assert model.decision_function(["noon", "", ""]) == scores("new.jsonl")


def test_labels_do_not_settle_where_svmlight_counts_from(run):
    rows = np.random.default_rng(0).integers(1, 9, (40, 3)).astype(float)
    labels = (rows[:, 1] > 4).astype(int)
    save(LogisticRegression().fit(rows, labels), "model.skops")
    dump_svmlight_file(rows[:, 1:], labels, "data.svm", zero_based=False)
    run("audit", "data.svm", "--model", "model.skops").assert_refused("count from 0 or 1")
    rows[:, 0] = 0
    save(LogisticRegression().fit(rows, labels), "model.skops")
    assert (
        "Counted columns from 0" in run("audit", "data.svm", "--model", "model.skops", "--json").out
    )


def test_a_far_too_wide_svmlight_file_takes_memory_for_its_values(run, classify):
    rows = (f"{at % 2} {1 + at % 3}:{at} 67108863:{1 + at % 2}\n" for at in range(40))
    write("wide.svm", "".join(rows))
    samples = read_dataset([Path("wide.svm")]).samples
    assert list(samples) == ["0", "1", "2", "67108862"]
    expected = scores_of_training_file("wide.svm")
    assert [float(row["score"]) for row in classify("wide.svm")] == pytest.approx(expected)
