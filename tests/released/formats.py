"""Writes a file of each stored format other than models: `python -m ... FOLDER`."""

import json
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.svm import LinearSVC

from stockade import Monitor, ThreatModel
from stockade.cli import main
from stockade.defenses import AdversarialFeatureSelector, HiddenFeatureClassifier
from stockade.workbench.store import Store
from tests.released import samples

# Between them, these commands write every part of result.json.
RESULTS = {
    "table": "audit table.csv --train lr --budget 3 --fail-under 0.1@1",
    "limited": "audit table.csv --train lr --budget 2 --knowledge limited --surrogate-draws 2",
    "texts": "audit texts.csv --train lr --budget 3 --good-words random --poison",
    "harden": "harden texts.csv --budget 3",
}
EVERY_KEY = ThreatModel(
    "l1",
    low=0,
    high=100,
    step=1,
    direction="up",
    cost=2,
    columns={
        "age": {"direction": "fixed"},
        "size": {"low": -1.5, "high": 9.5, "step": 0, "direction": "any", "cost": 0.5},
        "country": {"values": ["de", "fr", "ös"], "cost": 5},
    },
    words={"add": 1.5, "disguise": False},
)
EVERY_RULE = ThreatModel(
    columns={"size": {"blank": True}},
    words={"keep": ["paypal"], "vocabulary": ["thanks", "café"]},
    relations=["size >= 0.5 * old(size)", "age == 0 or `country of birth` == 'de'"],
    derived={"total": "links + images"},
    actions={"add_page": {"cost": 2, "changes": {"links": 1, "images": 3}}},
    one_hot=[["is_de", "is_fr"]],
)
MESSAGES = [
    ("tester", "cheap pills", {"SVM": True, "MILR": False}, "spam"),
    ("administrator", "Café at noon?\nBring the notes", {"SVM": False, "MILR": False}, "ham"),
    ("tester", "=1+1", {"SVM": False, "MILR": True}, None),
]

# Whole numbers from no random generator, since these files are tied to their exact data.
_ROWS = np.arange(240)
_Y = _ROWS % 2
_X = (_ROWS[:, None] ** 2 // [3, 5, 7, 11] % 4 + 3 * _Y[:, None]).astype(float)
CLEAN, ATTACK = _X[:40], np.array([[0.0, 1, 6, 5]] * 20)


def result_of(name):
    """The text of the result.json that this command writes."""
    with TemporaryDirectory() as scratch, chdir(scratch):
        _write_data()
        main([*RESULTS[name].split(), "--out", "out"])
        return Path("out/result.json").read_text()


def selection(size, checkpoint):
    threat = ThreatModel(columns={0: {"direction": "fixed"}})
    selector = AdversarialFeatureSelector(
        LinearSVC(), size, threat=threat, cv=2, checkpoint=checkpoint
    )
    return selector.fit(_X, _Y)


def new_monitor():
    return Monitor(HiddenFeatureClassifier(hide=[2, 3]).fit(_X, _Y), _X)


def findings(monitor):
    return {
        "alarm_at": monitor.state.alarm_at,
        "samples": monitor.state.samples,
        "evidence": monitor.evidence,
        "suspects": [[it.position, it.name] for it in monitor.suspects],
        "moved": {it.column: it.deviations for it in monitor.moved},
    }


def write(folder):
    for name in RESULTS:
        (folder / f"result-{name}.json").write_text(result_of(name))

    (folder / "threat-every-key.toml").write_text(EVERY_KEY.to_toml())
    (folder / "threat-every-rule.toml").write_text(EVERY_RULE.to_toml())
    with (
        (folder / "threat-printed.toml").open("w") as file,
        TemporaryDirectory() as scratch,
        chdir(scratch),
        redirect_stdout(file),
    ):
        _write_data()
        main(["threat", "table.csv"])

    for name in ("checkpoint.json", "workbench.db"):
        (folder / name).unlink(missing_ok=True)
    selection(2, folder / "checkpoint.json")
    store = Store(folder / "workbench.db")
    for *message, label in MESSAGES:
        store.label(store.add(*message), label)

    monitor = new_monitor()
    monitor.update(CLEAN)
    monitor.update(ATTACK, names=[f"payment {at}" for at in range(len(ATTACK))])
    monitor.state.progress["/traffic/today.csv"] = [60, 1234567]
    monitor.save(folder / "monitor-state.json")
    monitor.update(ATTACK)
    (folder / "monitor-findings.json").write_text(json.dumps(findings(monitor)) + "\n")


def _write_data():
    labels = samples.labels(120)
    samples.table(120).assign(label=labels).to_csv("table.csv", index=False)
    pd.DataFrame({"text": samples.texts(120), "label": labels}).to_csv("texts.csv", index=False)


if __name__ == "__main__":
    write(Path(sys.argv[1]).resolve())
