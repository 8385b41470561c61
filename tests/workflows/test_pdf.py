import tomllib

import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

from stockade import InputError
from stockade.io.options import ReadOptions
from stockade.workflows.audit import AuditPlan, run_audit
from stockade.workflows.inputs import DataSource
from stockade.workflows.job import Job
from stockade.workflows.threat import suggest_threat
from tests.io.pdfs import pdf_with


def write_pdfs(folder, sizes, *extra):
    for size in sizes:
        for label, name in (("benign", "/Font"), ("malicious", "/JS")):
            (folder / label).mkdir(parents=True, exist_ok=True)
            (folder / label / f"{size}.pdf").write_bytes(pdf_with(*[name] * size, *extra))
    return folder


@pytest.fixture
def folder(tmp_path):
    return write_pdfs(tmp_path / "pdfs", range(1, 9))


def saved_model(path, weights, is_named=True):
    frame = pd.DataFrame([[0] * len(weights), [1] * len(weights)], columns=list(weights))
    model = LogisticRegression().fit(frame if is_named else frame.to_numpy(), [0, 1])
    model.coef_[0], model.intercept_[0] = list(weights.values()), -0.5
    skops.io.dump(model, path / "model.skops")
    return path / "model.skops"


def columns_of(report):
    return list(report.results[0].evasions.space.table.raw.columns)


def test_a_model_gets_its_own_columns_and_keywords_are_only_added(folder, tmp_path):
    (folder / "malicious/cut.pdf").write_bytes(pdf_with()[:300])
    model = saved_model(tmp_path, {"/Unseen": -1, "/JS": 2, "/Font": -0.5})
    report = run_audit(Job(DataSource((folder,)), model), AuditPlan())
    assert columns_of(report) == ["/Unseen", "/JS", "/Font"]
    assert report.results[0].evasions.cost.tolist() == [2, 4, 6, 8, 10, 12, 14, 16]
    assert (report.data.samples, report.data.malicious, report.data.benign) == (17, 8, 8)


def test_a_threat_file_replaces_the_default(folder, tmp_path):
    (tmp_path / "threat.toml").write_text('norm = "l0"')
    model = saved_model(tmp_path, {"/JS": 2})
    report = run_audit(
        Job(DataSource((folder,)), model, threat=tmp_path / "threat.toml"), AuditPlan()
    )
    assert report.results[0].evasions.cost.tolist() == [1] * 8


@pytest.mark.parametrize(
    ("name", "is_named", "message"),
    [("count_js", True, "the model reads 'count_js'"), ("/JS", False, "does not name its columns")],
)
def test_a_model_of_other_features_is_refused(folder, tmp_path, name, is_named, message):
    with pytest.raises(InputError, match=message):
        run_audit(
            Job(DataSource((folder,)), saved_model(tmp_path, {name: 1}, is_named)), AuditPlan()
        )


def test_a_keyword_of_held_out_files_is_no_column(folder):
    job = Job(DataSource((folder,)))
    before = run_audit(job, AuditPlan(train="lr"))
    for name in before.names:
        path = folder.parent / name
        path.write_bytes(pdf_with(*["/JS"] * int(path.stem), "/Late"))
    after = run_audit(job, AuditPlan(train="lr"))
    assert "/Late" in job.source.read(0).samples
    assert columns_of(after) == columns_of(before)
    assert after.results[0].evasions.cost.tolist() == before.results[0].evasions.cost.tolist()


def test_keywords_of_test_files_and_dropped_ones_are_no_columns(folder, tmp_path):
    test = write_pdfs(tmp_path / "later", [20, 21], "/Late")
    source = DataSource((folder,), (test,), options=ReadOptions(drop=("/Page",)))
    columns = columns_of(run_audit(Job(source), AuditPlan(train="lr")))
    assert {"/JS", "/Late", "/Page"}.intersection(columns) == {"/JS"}


def test_the_suggested_threat_is_the_default(folder):
    toml, notes = suggest_threat(Job(DataSource((folder,))))
    rule = {"low": 0, "high": 100, "step": 1, "direction": "up"}
    assert tomllib.loads(toml) == {"format": 1, "norm": "l1", "default": rule}
    assert any("can only add keywords" in note for note in notes)
