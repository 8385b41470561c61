"""A new model library is one adapter, and one line in the list."""

import json
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, evade
from stockade.detectors import libraries
from stockade.detectors.forest import LEAF, Forest, InputConversion, Tree
from stockade.detectors.input_spec import input_spec_of
from stockade.detectors.libraries.base import BoosterColumns, BoosterLibrary
from stockade.storage.files import read_model
from tests import oracles


@dataclass
class Stumps:
    """The booster of a made-up library: each column above its cut adds 1 to the log-odds."""

    cuts: dict

    def probabilities(self, frame):
        return 1 / (1 + np.exp(1.5 - (frame > pd.Series(self.cuts)).sum(axis=1).to_numpy()))


class StumpColumns(BoosterColumns):
    has_categories = False

    def __init__(self, booster):
        self.names, self.width = tuple(booster.cuts), len(booster.cuts)

    def listed(self, columns=None):
        return {}

    known = typed = listed


class StumpLibrary(BoosterLibrary):
    name, package, booster_class, wrapper_class = "Stumps", __name__, "Stumps", "StumpClassifier"
    file_start = b"stumps "

    def booster_in(self, model):
        return model

    def read_file(self, content):
        return Stumps(json.loads(content.removeprefix(self.file_start)))

    def check_stored(self, state, read_member):
        """Python code reads no memory out of bounds."""

    def predictor(self, booster):
        return booster.probabilities, True

    def columns(self, booster):
        return StumpColumns(booster)

    def default_wrapper(self):
        return DecisionTreeClassifier(max_depth=1)

    def forest(self, model, for_probabilities):
        sides = np.array([1, LEAF, LEAF]), np.array([2, LEAF, LEAF])
        trees = [
            Tree(*sides, np.full(3, at), np.full(3, cut), np.ones(3, bool), np.array([0, 0, 1.0]))
            for at, cut in enumerate(model.cuts.values())
        ]
        return Forest(trees, -1.5, True, InputConversion())


def test_a_listed_library_is_read_from_its_file_and_gets_exact_proofs(monkeypatch, tmp_path):
    monkeypatch.setattr(libraries, "LIBRARIES", [StumpLibrary(), *libraries.LIBRARIES])
    (tmp_path / "model").write_text('stumps {"a": 0.5, "b": 1.5, "c": 0.5}')
    model = read_model(tmp_path / "model")
    assert input_spec_of(model).names == ("a", "b", "c")

    frame = pd.DataFrame([[3.0, 3, 3], [1, 2, 0], [2, 3, 1]], columns=[*"abc"])
    rule = {"low": 0, "high": 3, "step": 1, "direction": "any", "cost": 1}
    threat = ThreatModel("l1", columns=dict.fromkeys(frame, rule))
    truth = oracles.true_costs(lambda rows: model.probabilities(rows) > 0.5, frame, threat)
    assert truth.tolist() == [5, 1, 3]
    oracles.assert_exact(evade(model, frame, threat, budget=6), truth)


@pytest.mark.parametrize("library", libraries.booster_libraries(), ids=lambda it: it.name)
def test_an_adapter_needs_no_library_to_disown_a_model(monkeypatch, library):
    monkeypatch.setitem(sys.modules, library.package, None)
    assert libraries.library_of(DecisionTreeClassifier()) is libraries.LIBRARIES[-1]
    assert libraries.library_of_booster(DecisionTreeClassifier()) is None
