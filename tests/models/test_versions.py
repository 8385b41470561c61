"""A user's own model from another scikit-learn. `tests/released` has the models that we train."""

import joblib
import pandas as pd
import pytest
import sklearn
import skops.io
from sklearn.naive_bayes import GaussianNB

from stockade import InputError, load
from stockade.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:The model was saved under")

X = pd.DataFrame({"links": [0, 1, 2, 3, 6, 7, 8, 9]})
Y = (X.links > 4).astype(int)
BOTH = f"saved under scikit-learn 1.4.2, and this is {sklearn.__version__}"


class Moved:
    """Stands for a class that a later version has elsewhere."""


@pytest.fixture
def save_as_old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(label=Y).to_csv("data.csv", index=False)

    def save_as_old(model, how="skops"):
        with monkeypatch.context() as patch:
            patch.setattr(sklearn.base, "__version__", "1.4.2")
            if how == "skops":
                skops.io.dump(model, "model")
            else:
                joblib.dump(model, "model", compress=how)

    return save_as_old


def commands(capfd):
    for command in ("classify model data.csv", "audit data.csv --model model --budget 1"):
        status = main([*command.split(), "--trust-pickle"])
        yield status, " ".join("".join(capfd.readouterr()).split())


@pytest.mark.parametrize("how", ["skops", 0, "zlib", "gzip", "bz2", "xz"])
def test_a_failure_to_score_names_both_versions(save_as_old, capfd, how):
    model = GaussianNB().fit(X, Y)
    model.sigma_ = model.__dict__.pop("var_")
    save_as_old(model, how)
    for status, said in commands(capfd):
        assert status == 2
        assert "var_" in said
        assert said.count(BOTH) == 1


def test_a_failure_to_load_names_both_versions(save_as_old, capfd, monkeypatch):
    model = GaussianNB().fit(X, Y)
    model.part = Moved()
    save_as_old(model)
    with pytest.raises(InputError, match=r"Moved, which could run code.*trust=\[...\]$"):
        load("model")
    with monkeypatch.context() as patch:
        patch.delitem(globals(), "Moved")
        with pytest.raises(InputError, match=f"Moved.*{BOTH}"):
            load("model", trust=True)
    save_as_old(model, 0)
    monkeypatch.delitem(globals(), "Moved")
    assert [(status, BOTH in said) for status, said in commands(capfd)] == [(2, True)] * 2


def test_a_model_that_scores_gets_a_caveat(save_as_old, capfd):
    save_as_old(GaussianNB().fit(X, Y))
    with pytest.warns(UserWarning, match=BOTH):
        assert load("model").predict(X).tolist() == Y.tolist()
    assert [(status, BOTH in said) for status, said in commands(capfd)] == [(0, True)] * 2


def test_a_fault_in_the_data_is_not_blamed_on_versions(save_as_old, capfd):
    save_as_old(GaussianNB().fit(X.add_prefix("other_"), Y))
    assert [(status, BOTH in said) for status, said in commands(capfd)] == [(2, False)] * 2
