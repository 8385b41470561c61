"""`--model package.module:function`."""

import sys
from pathlib import Path

import pytest

SOURCE = """
print("loading")
open("imported", "w").close()

def score(texts):
    print("scoring")
    return [text.count("cheap") - text.count("lunch") for text in texts]

def flags(frame):
    return frame["links"] > 6

limit = 3
"""


@pytest.fixture(autouse=True)
def package(run, monkeypatch):
    monkeypatch.setattr(sys, "path", [it for it in sys.path if it])
    Path("shop").mkdir()
    Path("shop/spam.py").write_text(SOURCE)
    Path("shop/broken.py").write_text("import a_missing_library")
    Path("shop/script.py").write_text("raise SystemExit(0)")
    rows = (
        f"buy {n} cheap cheap pills now,spam\nsee you for lunch at {n},ham\n" for n in range(20)
    )
    Path("texts.csv").write_text("text,label\n" + "".join(rows))
    yield
    for name in ("shop", "shop.spam"):
        sys.modules.pop(name, None)


def test_a_function_of_texts_is_audited_and_its_printing_stays_out_of_the_json(run):
    done = run("audit", "texts.csv", "--model", "shop.spam:score", "--threshold", 0.5, "--json")
    assert done.record["models"][0]["detection_rate"][:2] == [1, 0]


def test_a_function_of_a_table_gets_a_frame(run, table):
    done = run("audit", "data.csv", "--model", "shop.spam:flags", "--json")
    detected, attacked, *_ = done.record["models"][0]["detection_rate"]
    assert (detected, attacked) == (
        pytest.approx((table.links > 6).sum() / (table.label == "spam").sum()),
        0,
    )


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("shop.spam:scor", "the module shop.spam has no scor"),
        ("shop.spam:limit", "or a function, not int"),
        ("shop.ham:score", "no such file, and no module shop.ham"),
        ("shop.broken:score", "importing shop.broken failed with ModuleNotFoundError"),
        ("shop.script:score", "ends the program"),
        ("shop/spam.py:score", "without .py"),
    ],
)
def test_a_bad_name_is_explained(run, name, reason):
    done = run("audit", "texts.csv", "--model", name)
    assert (done.status, done.out) == (2, "")
    assert reason in done.err


@pytest.mark.parametrize("name", ["shop.spam", "shop.spam:v2.skops", "shop/spam:score"])
def test_what_may_be_a_file_name_imports_nothing(run, name):
    run("audit", "texts.csv", "--model", name).assert_refused("No such file")
    assert not Path("imported").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="a file name holds no colon")
def test_a_file_of_that_name_is_read_as_a_file(run):
    Path("shop.spam:score").write_text("not a model")
    run("audit", "texts.csv", "--model", "shop.spam:score").assert_refused("not a skops")
    assert not Path("imported").exists()


def test_classify_needs_a_model_file(run):
    run("classify", "shop.spam:score", "texts.csv").assert_refused("only audit, probe and threat")
