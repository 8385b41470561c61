from math import inf

import numpy as np
import pytest

from reproductions.descent_paths.__main__ import main
from reproductions.descent_paths.panels import BOX, panels, training_data
from reproductions.descent_paths.paths import outcome_of


@pytest.fixture(scope="module")
def outcomes():
    X, y = training_data()
    return [outcome_of(panel, X) for panel in panels(X, y)]


def test_both_starts_meet_the_closed_form_on_a_linear_model(outcomes):
    model = outcomes[0].panel.model
    weights = (model.dual_coef_ @ model.support_vectors_)[0]
    nearest = [-3, 2] - model.decision_function([[-3, 2]]) * weights / (weights @ weights)
    for attempt in (outcomes[0].from_sample, outcomes[0].from_benign):
        assert attempt.end == pytest.approx(nearest, abs=0.01)


def test_the_first_start_fails_in_the_third_panel(outcomes):
    third = outcomes[2]
    assert third.panel.model.predict(third.from_sample.path).all()
    assert third.from_sample.cost == inf
    assert third.retained is third.from_benign


def test_retained_points_evade_near_the_optimum(outcomes):
    for outcome in outcomes:
        assert outcome.panel.model.predict([outcome.retained.end]) == [0]
        assert outcome.retained.cost == pytest.approx(outcome.grid_optimum, rel=0.02)
        assert outcome.cost_by_evade == pytest.approx(outcome.grid_optimum, rel=0.02)


def test_paths_are_feasible(outcomes):
    for outcome in outcomes:
        assert outcome.from_sample.path[0].tolist() == [-3, 2]
        points = np.vstack([outcome.from_sample.path, outcome.from_benign.path])
        assert (np.clip(points, *BOX) == points).all()
        assert not outcome.panel.step or (points % outcome.panel.step == 0).all()


def test_the_command_draws_and_prints(tmp_path, capsys):
    main(["--out", str(tmp_path / "new")])
    assert (tmp_path / "new" / "descent-paths.png").read_bytes().startswith(b"\x89PNG")
    assert "fails" in capsys.readouterr().out
