import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import mutual_info_classif

from stockade import ThreatModel
from stockade.defenses import information_gain, security_score

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(0, 2, 400)


def test_information_gain_is_mutual_information_on_binary_columns():
    X = RANDOM.random((400, 12)) < 0.2 + Y[:, None] * np.linspace(0, 0.6, 12)
    expected = mutual_info_classif(X, Y, discrete_features=True) / np.log(2)
    for container in (np.asarray, sparse.csr_matrix):
        np.testing.assert_allclose(information_gain(container(X), Y), expected, atol=1e-12)


def test_a_column_that_is_never_zero_still_tells():
    X = np.column_stack([5 + 10 * Y + RANDOM.random(400), 5 + RANDOM.random(400)])
    for container in (np.asarray, sparse.csr_matrix):
        telling, noise = information_gain(container(X), Y)
        assert telling > 0.7
        assert noise < 0.05


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_categories_and_gaps_score_as_their_numbers_do(library):
    flag = RANDOM.random(400) < 0.2 + 0.6 * Y
    counts = np.where(RANDOM.random(400) < 0.1, np.nan, RANDOM.poisson(1 + Y))
    frame = pytest.importorskip(library).DataFrame({
        "kind": ["web" if it else None for it in flag],
        "count": [None if pd.isna(it) else int(it) for it in counts],
    })  # fmt: skip
    numbers = np.column_stack([flag, counts])
    np.testing.assert_allclose(information_gain(frame, Y), information_gain(numbers, Y))
    threat = ThreatModel(columns={0: {"cost": 3, "values": ["web", "app"]}})
    expected = security_score(numbers, Y, ThreatModel(columns={0: {"cost": 3}}))
    np.testing.assert_allclose(security_score(frame, Y, threat), expected)


def test_the_security_filter_prefers_what_cannot_be_imitated():
    X, threat = np.column_stack([1 - Y, Y]), ThreatModel(direction="up")
    assert security_score(X, Y, threat).argmax() == 1
    assert security_score(X, np.where(Y, "fraud", "legit"), threat).argmax() == 1
    assert security_score(X, Y, threat, malicious=0).argmax() == 0
