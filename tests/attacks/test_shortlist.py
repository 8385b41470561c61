"""Leaving out lesser moves changes no cost and no bound."""

import numpy as np
import pytest
from scipy import sparse

from stockade import ThreatModel, evade
from tests import oracles


def every_move(find, values, needs=None):
    rows, columns = np.indices(values.shape).reshape(2, -1)
    yield slice(None), find(rows, columns, values.toarray().ravel()), find.ceiling


@pytest.mark.parametrize("seed", range(12))
def test_the_shortlist_is_as_good_as_every_move(monkeypatch, seed):
    random, width = np.random.default_rng(seed), 80
    norm, high = ("l0", "l1", "l2")[seed % 3], (1, 3)[seed % 2]
    # Whole weights make ties, and dense rows already hold many of the best columns.
    weights = random.integers(-4, 5, width) if seed % 4 == 0 else random.normal(size=width)
    is_set = random.random((20, width)) < random.choice([0.05, 0.3, 0.8], (20, 1))
    X = sparse.csr_array(is_set * random.integers(1, high + 1, is_set.shape).astype(float))
    model = oracles.linear(weights.astype(float), float(np.round(6 - np.median(X @ weights))))
    dearer = {at: {"cost": 2} for at in range(0, width, 3)} if seed > 5 else {}
    threat = ThreatModel(norm, low=0, high=high, step=1, columns=dearer)

    found = evade(model, X, threat, budget=4)
    monkeypatch.setattr("stockade.attacks.solvers.additive.solver.moves_by_row", every_move)
    expected = evade(model, X, threat, budget=4)
    assert "evaded" in expected.status
    np.testing.assert_allclose(found.cost, expected.cost)
    np.testing.assert_allclose(*(np.minimum(it.lower_bound, 4) for it in (found, expected)))
