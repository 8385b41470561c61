import io
import pickle
from pathlib import Path

import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from stockade import save
from tests.models.libraries import library


@pytest.fixture
def numbers(run):
    """The samples and labels in data.csv."""
    frame = pd.DataFrame({"links": [*range(10)] * 6, "age": [*range(12)] * 5})
    is_spam = (3 * frame["links"] > frame["age"] + 8).astype(int)
    frame.assign(label=is_spam).to_csv("data.csv", index=False)
    return frame.to_numpy("f"), is_spam.to_numpy()


def write_onnx(model, X, path):
    Path(path).write_bytes(library("skl2onnx").to_onnx(model, X).SerializeToString())


def labels_from(run, *arguments):
    done = run("classify", *arguments, "data.csv")
    assert done.status == 0, done.err
    return pd.read_csv(io.StringIO(done.out))["label"].tolist()


def mlflow_folder(flavours):
    Path("saved").mkdir()
    Path("saved/MLmodel").write_text(f"flavors: {flavours}\nmlflow_version: 3.1.0\n")


@pytest.mark.parametrize("model", [LogisticRegression(), RandomForestClassifier(5, random_state=0)])
def test_an_onnx_file_is_audited_and_classified_as_its_original(run, numbers, model):
    save(model.fit(*numbers), "model.skops")
    write_onnx(model, numbers[0], "model.onnx")
    ours, original = (
        run("audit", "data.csv", "--model", file, "--json").record["models"][0]["samples"]
        for file in ("model.onnx", "model.skops")
    )
    for key in ("status", "cost", "lower_bound"):
        assert [it[key] for it in ours] == [it[key] for it in original]
    assert labels_from(run, "model.onnx") == model.predict(numbers[0]).tolist()
    run("harden", "data.csv", "--model", "model.onnx").assert_refused("how it was trained")


def test_mlflow_folders_hold_skops_onnx_or_booster_files(run, numbers):
    model = LogisticRegression().fit(*numbers)
    booster = library("lightgbm").LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1).fit(*numbers)
    mlflow_folder("")
    save(model, "saved/model.skops")
    write_onnx(model, numbers[0], "saved/model.onnx")
    booster.booster_.save_model("saved/model.lgb")
    for flavour, original in (
        ("sklearn: {pickled_model: model.skops, serialization_format: skops}", model),
        ("onnx: {data: model.onnx}", model),
        ("lightgbm: {data: model.lgb}", booster),
    ):
        Path("saved/MLmodel").write_text(f"flavors:\n  python_function: {{}}\n  {flavour}\n")
        assert labels_from(run, "saved") == original.predict(numbers[0]).tolist()
    assert run("audit", "data.csv", "--model", "saved", "--json").record["models"]


def test_a_pickle_in_an_mlflow_folder_needs_trust_whatever_the_folder_calls_it(run, numbers):
    model = LogisticRegression().fit(*numbers)
    mlflow_folder("{sklearn: {pickled_model: model.skops, serialization_format: skops}}")
    Path("saved/model.skops").write_bytes(pickle.dumps(model))
    run("classify", "saved", "data.csv").assert_refused("--trust-pickle")
    run("classify", "saved/MLmodel", "data.csv").assert_refused("--trust-pickle")
    assert labels_from(run, "--trust-pickle", "saved") == model.predict(numbers[0]).tolist()


@pytest.mark.parametrize(
    ("flavours", "reason"),
    [
        ("{onnx: {data: ../data.csv}}", "leads out of the model's folder"),
        ("{onnx: {data: link}}", "leads out of the model's folder"),
        ("{onnx: {data: absent}}", "has no file absent"),
        ("{onnx: {}}", "names no file"),
        ("{python_function: {loader_module: shop}}", "only these are read"),
        ("!!python/name:builtins.len", "not plain YAML"),
        ("[]", "lists no flavours"),
    ],
)
def test_unsupported_mlflow_folders_are_refused(run, numbers, flavours, reason):
    mlflow_folder(flavours)
    Path("saved/link").symlink_to("../data.csv")
    run("classify", "saved", "data.csv").assert_refused(reason)
