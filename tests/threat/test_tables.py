"""Writing changes back into data frames."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from stockade import InputError, ThreatModel
from stockade.attacks.survey.survey import survey_steps
from stockade.threat.containers.cells import cells_of
from stockade.threat.containers.wrapping import container_of
from stockade.threat.describe import summarise
from stockade.threat.edits import SET, Change, Edits

TYPES = ["float64", "int64", "float32", "bool", "Int64", "uint8", "float64", "object", "int64"]


@pytest.mark.parametrize("seed", range(30))
def test_columns_set_together_are_as_if_set_one_by_one(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(2, size=(4, len(TYPES))), index=[7, 7, 2, 0])
    frame = frame.astype(dict(enumerate(TYPES)))
    before, rows = frame.copy(), random.integers(4, size=1 + seed % 3)
    changes = [
        [
            Change(column, random.choice([0, 1, 1, 300, -2, 0.1, np.nan]))
            for column in random.permutation(len(TYPES))[: 1 + seed % len(TYPES)]
        ]
        for _ in rows
    ]
    edits, expected = Edits.of(rows, changes), frame.iloc[rows].copy()
    for column in set(edits.columns.tolist()):
        mine, cells = edits.columns == column, cells_of(frame[column], None)
        expected.isetitem(column, cells.written(rows, edits.owners[mine], edits.values[mine]))

    pd.testing.assert_frame_equal(
        container_of(frame).rebuild(edits, {}), expected, check_exact=True
    )
    pd.testing.assert_frame_equal(frame, before)


def test_columns_of_mixed_types_keep_their_places_when_all_change():
    frame = pd.DataFrame(np.arange(24).reshape(2, 12)).astype({3: float, 4: float, 9: float})
    columns = np.arange(12)
    edits = Edits.of_kind(SET, np.array([1, 0]), 0 * columns, columns, columns + 0.5)
    rebuilt = container_of(frame).rebuild(edits, {})
    assert rebuilt.to_numpy().tolist() == [(columns + 0.5).tolist(), columns.tolist()]
    assert rebuilt.index.tolist() == [1, 0]


def test_an_edited_frame_keeps_its_class_and_its_attrs():
    class Ledger(pd.DataFrame):
        @property
        def _constructor(self):
            return Ledger

    frame = Ledger({"amount": [1, 2], "fee": [0.5, 0.25]})
    frame.attrs["currency"] = "EUR"
    edited = container_of(frame).rebuild(Edits.of([1], [[Change(0, 7, SET)]]), {})
    assert (type(edited), edited.attrs) == (Ledger, {"currency": "EUR"})
    assert edited.to_numpy().tolist() == [[7, 0.25]]


def test_a_column_that_the_user_adds_later_does_not_reach_the_edited_samples():
    table = container_of(frame := pd.DataFrame({"amount": [1, 2], "fee": [0.5, 0.25]}))
    frame["cost"] = 0
    edited = table.rebuild(Edits.of([1], [[Change(0, 7, SET)]]), {})
    assert edited.to_dict("list") == {"amount": [7], "fee": [0.25]}


def test_a_flag_that_is_listed_twice_still_counts_twice_after_an_edit_elsewhere():
    rows = sparse.csr_array((np.ones(3, bool), [0, 0, 1], [0, 3]), (1, 2))
    edited = container_of(rows).rebuild(Edits.of([0], [[Change(1, 0, SET)]]), {})
    assert (edited @ np.eye(2)).tolist() == [[2, 0]]


def test_limits_beyond_all_dates_are_no_limits_or_else_refused():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=4)})
    _, space = survey_steps([], frame, ThreatModel(low=0, high=1e18))
    assert summarise(space).columns[0].rule["high"] is None
    with pytest.raises(InputError, match=r"'day'.*dates count in days since 1970"):
        survey_steps([], frame, ThreatModel(columns={"day": {"low": 20240131}}))
