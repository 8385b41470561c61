"""What the workflow hands to the library, whose run is left out here."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

from stockade import InputError, ThreatModel
from stockade.cli import main
from stockade.hardening.options import HardeningOptions
from stockade.workflows.harden import run_harden
from stockade.workflows.inputs import DataSource
from stockade.workflows.job import Job

LINKS = pd.DataFrame({"links": np.arange(200) / 8})
IS_FRAUD = LINKS.links >= 15


class HandedOver(BaseException):
    pass


@pytest.fixture
def handed(tmp_path, monkeypatch):
    """Runs a job, and returns the arguments of `harden_split`."""

    def stop(*arguments):
        raise HandedOver(*arguments)

    def handed(saves=False, **options):
        job = Job(DataSource((tmp_path / "data.csv",)), **options)
        with pytest.raises(HandedOver) as stopped:
            run_harden(job, HardeningOptions(ThreatModel()), saves)
        return stopped.value.args

    monkeypatch.setattr("stockade.workflows.harden.harden_split", stop)
    frame = LINKS.assign(label=np.where(IS_FRAUD, "fraud", "legit"))
    frame.to_csv(tmp_path / "data.csv", index=False)
    return handed


@pytest.mark.usefixtures("handed")
def test_options_reach_the_library(tmp_path):
    options = "--limit 40 --max-loss 0.05 --max-features 3 --budget 7 --effort 2 --seed 9"
    with pytest.raises(HandedOver) as stopped:
        main(["harden", str(tmp_path / "data.csv"), *options.split(), "--hide=0.3", "--fpr=0.2"])
    seen, held_out, reference, labels, model, goal = stopped.value.args
    assert (len(seen), len(held_out), len(reference)) == (30, 10, 200)
    assert (labels, model) == (("legit", "fraud"), None)
    assert (goal.max_loss, goal.max_features) == (0.05, 3)
    assert (goal.budget, goal.effort, goal.seed, goal.hide, goal.fpr) == (7, 2, 9, 0.3, 0.2)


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
