"""Which candidates are dropped early, and what is still owed to the winner."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from stockade import ThreatModel
from stockade.hardening.candidate import Candidate
from stockade.hardening.labelled import labelled_dataset
from stockade.hardening.options import HardeningOptions
from stockade.hardening.outcome import OVER_THE_LIMIT
from stockade.hardening.race import best_first
from stockade.hardening.search import CandidateSearch
from stockade.hardening.statistics import DetectionLoss, least_in_all

Y = np.arange(600) % 2
# Ten columns give the class away, and the others only make the rows distinct.
X = np.column_stack([np.tile(Y, (10, 1)).T, np.random.default_rng(0).random((600, 12)) < 0.5])
NOISE = slice(10, None)


def reading(columns, fits=None, is_dear=False):
    """What makes a candidate that sums these columns. It notes each fit in `fits`."""

    def fit(fold):
        (fits if fits is not None else []).append(len(fold.rows))
        model = LogisticRegression().fit([[0] * 22, [1] * 22], [0, 1])
        model.coef_[:], model.intercept_[:] = 0, -0.5
        model.coef_[0, columns] = 1
        return model

    return lambda features: Candidate(str(columns), {}, features, fit, is_dear)


def race(*candidates, groups=None):
    data = replace(labelled_dataset(X, Y, 1)[0], groups=groups)
    search = CandidateSearch(data, X, (0, 1), HardeningOptions(ThreatModel()), lambda _: None)
    features = search.folds.features_from(())
    search.start_with_ours(search.validation.run(reading(slice(1))(features)))
    for candidate in candidates:
        search.try_candidate(candidate(features))
    return search, best_first(search, search.entries)


def test_a_softer_candidate_is_dropped_and_returns_if_the_best_is_passed_over():
    search, ranking = race(reading(slice(3)), reading(slice(10)))
    softer, harder = search.entries
    assert next(ranking) is harder
    assert "trailed" in softer.trial.dropped
    assert 50 <= softer.trial.attacked == search.baseline.attacked < 300
    assert (next(ranking), softer.trial.dropped) == (softer, None)
    assert next(ranking, None) is None


def test_no_candidate_is_dropped_on_the_word_of_a_few_groups():
    campaigns = np.where(Y, np.arange(600) // 2 % 5, 5 + np.arange(600))
    search, ranking = race(reading(slice(3)), reading(slice(10)), groups=campaigns)
    assert next(ranking) is search.entries[1]
    assert [(it.attacked, it.dropped) for it in search.trials] == [(300, None)] * 3


def test_equal_candidates_go_the_whole_way_and_the_earlier_wins():
    search, ranking = race(reading(slice(5)), reading(slice(5, 10)))
    assert next(ranking) is search.entries[0]
    assert [(it.attacked, it.dropped) for it in search.trials] == [(300, None)] * 3


def test_a_winner_that_is_hardly_harder_than_the_baseline_is_attacked_in_every_fold():
    search, ranking = race(reading(slice(1, 2)))
    assert not search.is_harder(winner := next(ranking))
    assert winner.trial.attacked == 300


def test_a_hopeless_candidate_is_trained_once_and_never_attacked():
    search, ranking = race(reading(NOISE, fits := []))
    assert next(ranking, None) is None
    trial = search.trials[1]
    assert (len(fits), trial.was_attacked, trial.hardness) == (1, False, 0)
    assert trial.dropped != OVER_THE_LIMIT
    assert "trained in 1 of 5 folds" in trial.dropped


@pytest.mark.parametrize(("width", "trained"), [(3, 1), (10, 5)])
def test_a_dear_candidate_is_trained_in_every_fold_only_if_it_can_win(width, trained):
    search, ranking = race(reading(slice(width), fits := [], is_dear=True), reading(slice(6)))
    assert next(ranking) is search.entries[trained == 1]
    assert len(fits) == trained


def test_the_more_folds_are_in_the_less_the_others_can_mend():
    first, most, all_in = (least_in_all(DetectionLoss(0.03, 0.01), it, 0) for it in (0.2, 0.8, 1))
    assert first < 0.01 < most < all_in == 0.03
