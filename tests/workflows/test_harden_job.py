"""What the workflow hands to the library, whose run is left out here."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

from stockade import InputError
from stockade.workflows.harden import HardenJob, run_harden
from stockade.workflows.inputs import DataSource

LINKS = pd.DataFrame({"links": np.arange(200) / 8})
IS_FRAUD = LINKS.links >= 15


class HandedOverError(Exception):
    pass


@pytest.fixture
def handed(tmp_path, monkeypatch):
    """Runs a job, and returns the arguments of `harden_split`."""

    def stop(*arguments):
        raise HandedOverError(*arguments)

    def handed(**options):
        with pytest.raises(HandedOverError) as stopped:
            run_harden(HardenJob(DataSource((tmp_path / "data.csv",)), **options))
        return stopped.value.args

    monkeypatch.setattr("stockade.workflows.harden.harden_split", stop)
    frame = LINKS.assign(label=np.where(IS_FRAUD, "fraud", "legit"))
    frame.to_csv(tmp_path / "data.csv", index=False)
    return handed


def test_options_reach_the_library(handed):
    seen, held_out, reference, labels, model, goal = handed(
        limit=40, max_loss=0.05, max_features=3, budget=7, effort=2, seed=9
    )
    assert (len(seen), len(held_out), len(reference)) == (30, 10, 200)
    assert (labels, model) == (("legit", "fraud"), None)
    assert (goal.max_loss, goal.max_features) == (0.05, 3)
    assert (goal.budget, goal.effort, goal.seed) == (7, 2, 9)


@pytest.mark.parametrize("classes", [(0, 1), (1, 0), (1, -1), ("LEGIT", "FRAUD"), ("ham", "spam")])
def test_a_model_keeps_its_own_classes(handed, tmp_path, classes):
    benign, malicious = classes
    model = LogisticRegression().fit(LINKS, np.where(IS_FRAUD, malicious, benign))
    skops.io.dump(model, tmp_path / "m.skops")
    assert handed(model=tmp_path / "m.skops")[3] == classes


def test_a_model_that_cannot_be_saved_fails_before_the_run(handed, tmp_path, monkeypatch):
    model = LogisticRegression().fit(LINKS, IS_FRAUD)
    model.hook_ = lambda: None
    monkeypatch.setattr("stockade.workflows.harden.read_model", lambda *_: model)
    handed(model=tmp_path / "m.pkl")
    with pytest.raises(InputError, match="cannot save the model"):
        handed(model=tmp_path / "m.pkl", saves=True)


def test_a_model_that_cannot_be_trained_is_refused(handed, tmp_path):
    scorer = LogisticRegression().fit(LINKS, IS_FRAUD).predict
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(scorer))
    with pytest.raises(InputError, match="does not say how it was trained"):
        handed(model=tmp_path / "m.pkl", trust_pickle=True)
