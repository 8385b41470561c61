"""--time and --group, from the files to the report."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from stockade import save
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset

DAYS = pd.Series(pd.date_range("2023-12-20", periods=120))
AUDIT = ("audit", "data.csv", "--train", "lr", "--budget", 2)


@pytest.fixture
def saved(tmp_path):
    """Saves 120 shuffled rows, one for each day, with some columns replaced."""
    random = np.random.default_rng(0)
    day, label = np.arange(120), np.arange(120) % 2
    frame = pd.DataFrame(
        {"when": DAYS, "who": [f"c{it}" for it in day // 4], "x": random.normal(3 * label)}
    ).assign(day=day, label=label)

    def saved(name="data.csv", rows=day, **columns):
        shuffled = frame.assign(**columns).iloc[random.permutation(rows)]
        write = shuffled.to_parquet if name.endswith("parquet") else shuffled.to_csv
        write(tmp_path / name, index=False)
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    "when",
    [
        *map(DAYS.dt.strftime, ["%F", "%d/%m/%Y", "%m/%d/%y %I:%M %p", "%d.%m.%Y", "%b %d, %Y"]),
        DAYS.dt.strftime("%Y%m%d"),
        1_700_000_000_000 + np.arange(120),
        45_000.5 + np.arange(120),
        [f"{45_000 + it},5" for it in range(120)],
        pd.period_range("2010-01", periods=120, freq="M").astype(str),
        # By the clock alone, these would run backwards.
        [f"2024-01-01T12:00:{it % 60:02}{'-01:00' if it >= 60 else '+01:00'}" for it in range(120)],
    ],
)
def test_times_are_put_in_order_however_they_are_spelled(saved, when):
    data = read_dataset([saved(when=when)], ReadOptions(time="When", group="who", drop=()))
    assert (data.samples["x"].size, {"when", "who"} & {*data.samples}) == (120, set())
    order = pd.read_csv(saved()).set_index("x")["day"].sort_index().to_numpy()
    assert data.times[data.samples["x"].argsort()].tolist() == order.tolist()


def test_files_may_store_times_and_groups_in_different_ways(saved):
    pytest.importorskip("pyarrow")
    zoned, who = DAYS.dt.tz_localize("Asia/Tokyo"), np.arange(120) % 10
    early = saved("a.parquet", np.arange(60), when=zoned, who=who)
    late = saved("b.csv", np.arange(60, 120), who=[*who[:-2].astype(float), None, None])
    data = read_dataset([early, late], ReadOptions(time="when", group="who"))
    assert data.times[:60].max() < data.times[60:].min()
    assert len(set(data.groups)) == 12
    assert "each of 2 rows without a value" in " ".join(data.notes)


def with_cell(cell):
    return [*DAYS.dt.strftime("%F")[:-1], cell]


@pytest.mark.parametrize(
    ("options", "columns", "reason"),
    [
        ("--time wen", {}, "--time 'wen' is not among the columns"),
        ("--group label --label label", {}, "cannot split by 'label'"),
        ("--time when", {"when": with_cell(None)}, "there is no time in 1 row"),
        ("--time when", {"when": with_cell("soon")}, "'soon' is not a date"),
        ("--time when", {"when": [*range(119), "2024-01-01"]}, "is not a number"),
        ("--time when", {"when": ["01/02/2024", "03/04/2024"] * 60}, "day or the month first"),
        ("--time when", {"when": DAYS.dt.strftime("%d%m%Y")}, "the year last"),
        ("--time when", {"when": [1_700_000_000, 1_700_000_000_000] * 60}, "milliseconds"),
        ("--time when", {"when": "2024-01-01"}, "every row has the same --time"),
        ("--time when", {"label": [0, 1] * 40 + [0] * 40}, "latest data by --time has 0"),
        ("--group who", {"who": ["shop"] * 100 + [*range(20)]}, "one group holds 100 of the 120"),
        ("--group who", {"who": [0, 1, 2] * 40}, "3 distinct groups"),
    ],
)
def test_what_cannot_be_split_is_refused(run, saved, options, columns, reason):
    saved(**columns)
    run(*AUDIT, *options.split()).assert_refused(reason)


def test_only_tables_have_such_columns(run, tmp_path):
    (tmp_path / "data.svm").write_text("1 1:1\n0 2:1\n")
    run("audit", "data.svm", "--time", "t").assert_refused("name columns of a table")
    run("audit", "--example", "mail", "--group", "g").assert_refused("only --example payments")
    run("audit", "--example", "payments", "--time", "t").assert_refused("take --time date")


def test_the_outputs_say_how_the_data_was_split(run, saved, tmp_path):
    saved()
    (tmp_path / "threat.toml").write_text('[columns.who]\ndirection = "fixed"\n')
    options = "--time", "when", "--group", "who", "--threat", "threat.toml"
    done = run(*AUDIT, *options, "--poison", "--out", "out")
    assert "The latest rows were held out." in done.out
    assert run(*AUDIT, *options, "--json").record["data"]["split"] == {
        "test_files": False,
        "by_time": True,
        "by_group": True,
        "training": 88,
        "held_out": 30,
        "left_out": 2,
        "training_groups": 22,
        "held_out_groups": 8,
    }
    for name in ("report.html", "result.json"):
        written = (tmp_path / "out" / name).read_text()
        assert "2024-0" not in written
        assert "c22" not in written


def test_test_files_must_be_later_and_keep_their_groups(run, saved):
    saved(rows=np.arange(90))
    saved("test.csv", np.arange(90, 120))
    options = "--test", "test.csv", "--time", "when", "--group", "who"
    split = run(*AUDIT, *options, "--json").record["data"]["split"]
    assert (split["test_files"], split["training"], split["held_out"]) == (True, 88, 30)
    saved("test.csv", np.arange(85, 120))
    run(*AUDIT, *options).assert_refused("4 rows from before the end of the training data")


@pytest.mark.parametrize("columns", [["x"], ["when", "x"]])
@pytest.mark.parametrize("has_names", [True, False])
def test_a_model_reads_them_only_if_it_was_trained_on_them(run, saved, columns, has_names):
    frame = pd.read_csv(path := saved(when=np.arange(120) / 2))
    X = frame[columns] if has_names else frame[columns].to_numpy()
    model = LogisticRegression().fit(X, frame["label"])
    save(model, path.with_name("model.skops"))
    options = "--model", "model.skops", "--time", "when", "--group", "who", "--drop", "day"
    [result] = run("audit", "data.csv", *options, "--json").record["models"]
    is_late_spam = (frame["day"] >= 90) & (frame["label"] == 1)
    assert result["examined"] == {"malicious": 15, "benign": 15}
    assert result["clean_detection"]["value"] == model.predict(X)[is_late_spam].mean()


def test_an_audit_of_a_hardened_model_examines_what_was_held_out(run):
    data = "--example", "payments", "--limit", 300, "--time", "date", "--group", "customer"
    _, hardened = run("harden", *data, "--budget", 1, "--json", "--out", "out").record["models"]
    [again] = run("audit", *data, "--model", "out/model.skops", "--json").record["models"]
    assert [it["name"] for it in again["samples"]] == [it["name"] for it in hardened["samples"]]
