"""Samples as people hold them: other libraries' frames, single rows, and gaps among texts."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from stockade import InputError, audit, evade
from stockade.samples.containers import as_container, stacked, take_rows, with_empty_texts
from stockade.samples.splits import copy_groups
from stockade.threat.containers.wrapping import container_of
from stockade.threat.edits import Change, Edits

pl = pytest.importorskip("polars")

RANDOM, Y = np.random.default_rng(0), np.arange(60) % 2
COLUMNS = {
    "amount": RANDOM.normal(3 * Y).tolist(),
    "links": RANDOM.poisson(1 + 3 * Y).tolist(),
    "country": RANDOM.choice(["de", "fr", "it"], 60).tolist(),
    "text": [f"{'cheap pills' if bad else 'team notes'} for {at}" for at, bad in enumerate(Y)],
}
FRAME = pd.DataFrame(COLUMNS)
NUMBERS = FRAME[["amount", "links"]]
TEXT_MODEL = make_pipeline(CountVectorizer(), LogisticRegression()).fit(COLUMNS["text"], Y)
DAYS = [dt.date(2024, 1, 1), None, dt.date(2024, 1, 9)]
TIMES = [dt.datetime(2024, 1, day, 12, tzinfo=dt.UTC) for day in (1, 5, 9)]
TYPED = pa.table({
    "whole": pa.array([1, None, 2**40], pa.int64()),
    "small": pa.array([1, 2, 3], pa.uint8()),
    "single": pa.array([0.1, None, 2.5], pa.float32()),
    "flag": [True, None, False],
    "day": DAYS,
    "time": pa.array(TIMES, pa.timestamp("us", "Europe/Berlin")),
    "money": pa.array([Decimal("1.10"), None, Decimal("7.25")], pa.decimal128(9, 2)),
    "name": pa.array(["a", None, "b"], pa.large_string()),
    "kind": pa.array(["x", None, "y"]).dictionary_encode(),
})  # fmt: skip
LIBRARIES = {
    "arrow": (lambda it: it, lambda it: it),
    "polars": (pl.from_arrow, lambda it: it.to_arrow()),
    "pandas on arrow": (
        lambda it: it.to_pandas(types_mapper=pd.ArrowDtype),
        lambda it: pa.Table.from_pandas(it, preserve_index=False),
    ),
}


def table_model(X, *, text=True):
    steps = [(StandardScaler(), ["amount", "links"]), (OneHotEncoder(), ["country"])]
    steps += [(CountVectorizer(), "text")] if text else []
    return make_pipeline(make_column_transformer(*steps), LogisticRegression()).fit(X, Y)


def test_polars_is_audited_as_pandas_is():
    X = pl.DataFrame(COLUMNS)
    ours, usual = audit(table_model(X), X, pl.Series(Y)), audit(table_model(FRAME), FRAME, Y)
    np.testing.assert_array_equal(ours.evasions.cost, usual.evasions.cost)
    assert ours.evasions.exact.all()
    assert ours.evasions.samples.schema == X.schema
    assert ours.evasions.samples.to_dict(as_series=False) == usual.evasions.samples.to_dict("list")


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pa.table])
def test_a_function_is_asked_in_the_library_that_it_was_given(make):
    kind = pa.Table if make is pa.table else pl.DataFrame

    def is_spam(X):
        assert isinstance(X, kind)
        return X["links"].to_numpy() > 2

    found = evade(is_spam, make({"links": [0, 5, 7], "age": [1.5, 2.5, 0.5]}))
    assert found.cost.tolist() == [0, 1, 1]
    assert not is_spam(found.samples).any()


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", TYPED.column_names)
def test_each_type_is_written_back_as_it_is(library, name):
    there, back = LIBRARIES[library]
    X, at = there(TYPED), TYPED.column_names.index(name)
    table = container_of(X)
    last = table.numbers[2, at]
    changes = [[(at, last)], [], [(at, np.nan)], []]
    rebuilt = back(
        table.rebuild(Edits.of([0, 1, 2, 0], [[Change(*it) for it in one] for one in changes]), {})
    )
    old = back(X)[name].to_pylist()
    assert rebuilt[name].to_pylist() == [old[2], old[1], None, old[0]]
    assert rebuilt.schema.types == back(X).schema.types
    others = TYPED.drop_columns(name).take([0, 1, 2, 0])
    assert rebuilt.drop_columns(name).to_pydict() == others.to_pydict()
    assert table.has_single_precision


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_type_widens_where_it_cannot_hold_a_value(library):
    there, back = LIBRARIES[library]
    table = container_of(there(TYPED))
    changes = [(1, 300.5), (4, 0.5), (6, 0.125), (8, table.codes(8, ["new"])[0])]
    row = back(table.rebuild(Edits.of([0], [[Change(*it) for it in changes]]), {})).to_pylist()[0]
    assert (row["small"], row["money"], row["kind"]) == (300.5, 0.125, "new")
    assert row["day"] == dt.datetime(1970, 1, 1, 12)


def test_polars_rows_are_taken_stacked_and_grouped():
    X = pl.DataFrame({"n": [1, 1, None], "kind": pl.Series(["a", "a", "b"], dtype=pl.Enum("ab"))})
    assert copy_groups(X).tolist() == [0, 0, 1]
    assert take_rows(X, np.array([-1, 0])).rows() == [(None, "b"), (1, "a")]
    both = stacked(X[1:], pl.DataFrame({"n": [0.5], "kind": ["b"]}))
    assert both.rows() == [(1, "a"), (None, "b"), (0.5, "b")]
    assert both["kind"].dtype == X["kind"].dtype
    edited = container_of(X).rebuild(Edits.of([0], [[Change(1, 1)]]), {})
    assert (edited.rows(), edited.schema) == ([(1, "b")], X.schema)


@pytest.mark.filterwarnings("ignore:X ")
@pytest.mark.parametrize(
    "row",
    [
        NUMBERS.iloc[1],
        NUMBERS.iloc[1].to_dict(),
        NUMBERS.iloc[1].tolist(),
        NUMBERS.to_numpy()[1],
        sparse.coo_array(NUMBERS.to_numpy()[1]),
    ],
    ids=type,
)
def test_a_single_row_is_a_batch_of_one(row):
    model = LogisticRegression().fit(NUMBERS, Y)
    found = evade(model, row)
    assert found.status.tolist() == ["evaded"]
    assert model.predict(found.samples).tolist() == [0]


def test_a_row_with_strings_is_told_from_texts():
    X = FRAME.drop(columns="text")
    model = table_model(X, text=False)
    for row in (X.iloc[0], X.iloc[0][::-1], X.iloc[0][::-1].to_dict(), tuple(X.iloc[0])):
        pd.testing.assert_frame_equal(as_container(row, model), X[:1])
    assert evade(model, X.iloc[1]).samples.index.tolist() == [1]

    strings = FRAME[["country", "text"]]
    encoder = OneHotEncoder().fit(strings)
    pd.testing.assert_frame_equal(as_container(strings.iloc[3], encoder), strings[3:4])
    by_name = pd.Series(["cheap pills", "team notes"], ["a.eml", "b.eml"])
    assert as_container(by_name, TEXT_MODEL) is by_name


def test_one_text_or_message_is_a_batch_of_one():
    assert evade(TEXT_MODEL, "cheap pills").samples == evade(TEXT_MODEL, ["cheap pills"]).samples
    (mail,) = as_container(b"Subject: hello\n\ncheap pills\n")
    assert "cheap pills" in mail.text


@pytest.mark.parametrize(
    "texts",
    [
        [None, "cheap pills"],
        [np.float32("nan"), "cheap pills"],
        np.array([np.nan, "cheap pills"], object),
        *(
            pd.Series([None, "cheap pills"], [5, 3], dtype)
            for dtype in (object, "string", "category", pd.ArrowDtype(pa.string()))
        ),
        pl.Series("text", [None, "cheap pills"]),
    ],
    ids=type,
)
def test_a_gap_among_texts_is_an_empty_text(texts):
    found, usual = evade(TEXT_MODEL, texts), evade(TEXT_MODEL, ["", "cheap pills"])
    assert type(found.samples) is type(texts)
    assert list(found.samples) == usual.samples
    assert pd.isna(next(iter(texts)))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_gaps_are_filled_in_the_text_columns_alone(make):
    X = make({"text": ["a b", None], "kind": ["x", None]})
    filled = with_empty_texts(X, [0])
    assert list(filled["text"]) == ["a b", ""]
    assert pd.isna(filled["kind"][1])
    assert pd.isna(X["text"][1])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (["cheap pills", 5], "sample 1 is 5, where a text"),
        ([b"Subject: a\n\nb", "c"], "sample 1 is 'c', where a message"),
        ({"a", "b"}, "not set"),
        ({}, "shape"),
    ],
)
def test_clear_errors(X, message):
    with pytest.raises(InputError, match=message):
        evade(TEXT_MODEL, X)


@pytest.mark.parametrize("kind", [sparse.dok_array, sparse.dok_matrix])
def test_a_sparse_matrix_that_is_a_dict_is_not_read_as_a_record(kind):
    cells = [[1, 0, 2], [0, 3, 0]]
    assert container_of(kind(np.array(cells))).numbers.toarray().tolist() == cells
