import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

from stockade import InputError
from stockade.workflows.audit import AuditPlan, run_audit
from stockade.workflows.inputs import DataSource
from stockade.workflows.job import Job


@pytest.fixture
def job(tmp_path):
    """Options for a model file, and a table with all its ham first."""
    links = np.repeat(np.arange(10), 20)
    links[-1] = 99
    frame = pd.DataFrame({"links": links, "label": np.where(links > 4, "spam", "ham")})
    frame.to_csv(tmp_path / "data.csv", index=False)
    skops.io.dump(LogisticRegression().fit(frame[["links"]], frame.label), tmp_path / "m.skops")
    return {"source": DataSource((tmp_path / "data.csv",)), "model": tmp_path / "m.skops"}


def test_a_model_file_is_examined_on_every_row(job):
    report = run_audit(Job(**job), AuditPlan())
    (result,) = report.results
    assert (len(result.evasions), result.benign_count, report.data.trained_on) == (100, 100, 0)
    assert "must be unseen by the model" in report.data.notes[-1]


def test_a_limit_draws_samples_but_limits_come_from_all(job):
    report = run_audit(Job(**job, limit=4), AuditPlan())
    (result,) = report.results
    assert (len(result.evasions), result.benign_count, report.data.samples) == (2, 2, 200)
    assert result.threat.columns[0].rule["high"] == 99


def test_a_misspelt_column_fails_before_training(job, tmp_path, monkeypatch):
    monkeypatch.setattr("stockade.workflows.audit.train", lambda *_: pytest.fail("trained"))
    (tmp_path / "threat.toml").write_text("columns.linsk.cost = 2")
    with pytest.raises(InputError, match="did you mean 'links'"):
        run_audit(Job(job["source"], threat=tmp_path / "threat.toml"), AuditPlan())
