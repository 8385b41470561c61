"""What reports say of rules between columns, declared or not."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from stockade import ThreatModel, audit
from stockade.report.result_json import audit_json
from stockade.workflows.audit import AuditPlan, run_audit
from stockade.workflows.inputs import DataSource
from stockade.workflows.job import Job

FORMULA = "injury + property + vehicle"


@pytest.fixture(scope="module")
def claims():
    parts = np.random.default_rng(0).integers(0, 40, (200, 3))
    X = pd.DataFrame(parts, columns=FORMULA.split(" + ")).assign(total=parts.sum(axis=1))
    y = X.total > 85
    return LogisticRegression().fit(X, y), X, y


def record_of(result, tmp_path, **options):
    result.to_json(tmp_path / "result.json", **options)
    return json.loads((tmp_path / "result.json").read_text())["models"][0]


def test_a_report_counts_the_evasions_that_break_a_rule_until_it_is_declared(claims, tmp_path):
    result = audit(*claims, budget=2)
    evading = result.evasions.samples[result.evasions.status == "evaded"]
    count = int((evading.total != evading.eval(FORMULA)).sum())
    note = (
        f"{count} of {len(evading)} evasions break total == {FORMULA}, which holds in 100% of 200 "
        "rows. If an attacker must obey it, add this under [derived] in the threat file: "
        f'total = "{FORMULA}"'
    )
    assert note in result.notes
    assert note in str(result)
    (rule,) = record_of(result, tmp_path)["undeclared_rules"]
    assert (rule["broken_by"], rule["holds_in"], rule["key"]) == (count, 1, "derived")

    declared = audit(*claims, ThreatModel(derived=tomllib.loads(rule["line"])), budget=3)
    assert "evaded" in declared.evasions.status
    assert declared.undeclared_rules == ()


def test_a_column_that_an_action_moves_is_offered_a_relation(claims):
    threat = ThreatModel(actions={"cut": {"changes": {"total": -30}}})
    (rule,) = audit(*claims, threat, budget=3).undeclared_rules
    assert (rule.key, rule.line) == ("relations", f'"total == {FORMULA}"')


def test_a_category_in_a_rule_is_shown_only_with_the_samples(tmp_path):
    at = np.arange(120)
    X = pd.DataFrame({"kind": np.where(at % 2, "wire", "card"), "abroad": at % 4 // 3, "n": at})
    threat = ThreatModel(columns={"abroad": {"direction": "fixed"}})
    result = audit(lambda it: it.kind == "wire", X, X.abroad == 1, threat, budget=1)
    assert "30 of 30 evasions break a rule between abroad and kind" in str(result)
    assert "wire" not in str(result) + json.dumps(record_of(result, tmp_path))
    (rule,) = record_of(result, tmp_path, show_samples=True)["undeclared_rules"]
    assert rule["rule"] == "abroad == 0 or kind == 'wire'"


def test_the_threat_lists_its_rules(claims, tmp_path):
    threat = ThreatModel(
        direction="fixed",
        relations=["injury <= total"],
        derived={"total": FORMULA},
        actions={"drop_injury": {"cost": 2, "changes": {"injury": -10}}},
    )
    result = audit(*claims, threat, budget=6)
    shown = record_of(result, tmp_path)["threat"]
    assert shown["relations"] == ["injury <= total"]
    assert shown["derived"] == [{"name": "total", "formula": FORMULA}]
    assert shown["actions"] == [{"name": "drop_injury", "cost": 2, "changes": {"injury": -10}}]
    assert {it["rule"]["direction"]: it["names"] for it in shown["columns"]} == {
        "fixed": ["property", "vehicle"],
        "derived": ["total"],
        "by_actions": ["injury"],
    }
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(it in page for it in ("injury &lt;= total", FORMULA, "injury -10", "its formula"))


@pytest.mark.parametrize("show_samples", [False, True])
def test_samples_that_break_a_rule_already_are_named_by_their_row(claims, tmp_path, show_samples):
    _, X, y = claims
    X.assign(label=y).to_csv(tmp_path / "claims.csv", index=False)
    (tmp_path / "threat.toml").write_text('relations = ["injury < 35"]')
    source = DataSource((tmp_path / "claims.csv",))
    job = Job(source, threat=tmp_path / "threat.toml", show_samples=show_samples)
    model = json.loads(audit_json(run_audit(job, AuditPlan("lr", budget=1))))["models"][0]
    (broken,) = model["broken_already"]
    names = [model["samples"][at]["name"] for at in broken["samples"]]
    assert broken["count"] == len(names) > 0
    assert all(X.injury[int(name.removeprefix("claims.csv, row ")) - 1] >= 35 for name in names)
    assert any(f"({'; '.join(names[:5])}" in note for note in model["notes"])
