import numpy as np
import pytest

from stockade import ThreatModel
from stockade.attacks.problem import Problem
from stockade.attacks.verifier import Verifier
from stockade.detectors.detector import Detector
from stockade.threat.edits import Change, Edits
from tests.oracles import linear

ROW = np.array([0])


@pytest.fixture
def verifier():
    X, detector = np.array([[1, 1, 0]]), Detector(linear([3, 2, -4], -1.5))
    threat = ThreatModel(low=0, high=1, step=1, columns={1: {"direction": "up"}, 0: {"cost": 3}})
    return Verifier(Problem.of(detector, X, threat, budget=3))


@pytest.mark.parametrize(
    "changes",
    [[(2, 2)], [(2, 0.95)], [(0, 0), (1, 0)], [(2, np.nan)], [(2, 1), (2, 1)], [(0, 0)], []],
    ids=["range", "step", "direction", "blank", "twice", "still flagged", "unchanged"],
)
def test_a_bad_candidate_is_turned_down(verifier, changes):
    _, passes = verifier.submit(Edits.of(ROW, [[Change(*it) for it in changes]]), "test")
    assert not passes[0]
    assert verifier.cost[0] == np.inf


def test_only_the_cheapest_evasion_within_the_budget_is_kept(verifier):
    dear, cheap = [Change(0, 0), Change(2, 1)], [Change(2, 1)]
    assert verifier.submit(Edits.of(ROW, [dear]), "test")[1][0]
    assert verifier.cost[0] == np.inf
    verifier.submit(Edits.of([0, 0], [dear, cheap]), "test")
    assert (verifier.cost[0], verifier.best().changes(0)) == (1, cheap)


def test_an_evasion_under_a_bound_voids_the_proof(verifier, refutations):
    verifier.prove(ROW, np.array([2.0]))
    verifier.submit(Edits.of(ROW, [[Change(2, 1)]]), "test")
    verifier.prove(ROW, np.array([1.0]))
    assert verifier.lower_bound(ROW)[0] == 0
    assert refutations.pop() == verifier.doubt
