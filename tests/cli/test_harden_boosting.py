"""`stockade harden` writes robust boosting for LightGBM too."""

import json

import lightgbm
import numpy as np
import pandas as pd

from stockade import load


def test_the_lightgbm_file_gives_the_same_verdicts_and_never_goes_stale(run, tmp_path):
    # No linear model learns this, and the fixed columns tell nearly as much as the link count.
    random = np.random.default_rng(0)
    X = pd.DataFrame({"shop": random.choice(list("abcd"), 1500), "age": random.random(1500)})
    y = (X["shop"] < "c") ^ (X["age"] > 0.5)
    X = X.assign(
        links=np.where(random.random(1500) < 0.1, np.nan, y + random.integers(2, size=1500))
    )
    X.assign(label=np.where(y, "fraud", "ok")).to_csv("data.csv", index=False)
    (tmp_path / "threat.toml").write_text(
        "columns.shop.direction = 'fixed'\ncolumns.age.direction = 'fixed'"
    )
    command = "harden", "data.csv", "--threat", "threat.toml", "--budget", 3, "--out", "out"
    done = run(*command)
    assert done.status == 0, done.err
    record = json.loads((tmp_path / "out" / "result.json").read_text())
    assert record["hardening"]["chosen"]["defence"] == "robust boosting"

    booster = lightgbm.Booster(model_file=(file := tmp_path / "out" / "model.lightgbm.txt"))
    flagged = booster.predict(X.astype({"shop": "category"})) > 0.5
    assert (flagged == (load("out/model.skops").predict(X) == "fraud")).all()
    assert (flagged == y).mean() > 0.95
    audited = run("audit", "data.csv", "--threat", "threat.toml", "--model", file, "--json")
    assert audited.record["models"][0]["certified_rate"][1] > 0.9

    run(*command, "--hide", 0.4, "--effort", 0.1)
    assert not file.exists()
