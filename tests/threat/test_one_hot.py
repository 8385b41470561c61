import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from stockade import InputError, ThreatModel, audit, evade
from stockade.defenses import AdversarialFeatureSelector, BoundedLinearSVC, monotone_constraints
from stockade.defenses.exposure import reach_through
from stockade.probing.search_space import cube_for
from stockade.samples.foreign import as_pandas
from stockade.threat.containers.wrapping import container_of
from stockade.threat.one_hot.groups import folded

COUNTRIES = ["country_de", "country_fr", "country_us"]
FIXED = {"direction": "fixed"}
ONLY_COUNTRY = ThreatModel(columns={0: FIXED})


def payments(rows=300, **options):
    random, y = np.random.default_rng(0), np.arange(rows) % 2
    country = np.where(random.random(rows) < 0.1 + 0.8 * y, "de", random.choice(["fr", "us"], rows))
    frame = pd.DataFrame({"amount": random.normal(y), "country": country})
    return pd.get_dummies(frame, **{"dtype": int} | options), y


X, y = payments()
MODEL = LogisticRegression().fit(X, y)


def groups_of(samples, threat=None):
    table = container_of(samples)
    return [it.members.tolist() for it in folded(threat or ThreatModel(), table, table).one_hot]


def dense(samples):
    return np.asarray(samples.toarray() if sparse.issparse(samples) else as_pandas(samples), float)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "packed",
    [
        lambda it: it,
        lambda it: it.astype(dict.fromkeys(COUNTRIES, bool)),
        lambda it: it.astype(dict.fromkeys(COUNTRIES, "boolean")),
        lambda it: it.astype(dict.fromkeys(COUNTRIES, "category")),
        lambda it: it.astype(dict.fromkeys(COUNTRIES, bool)).astype(object),
        lambda it: it.to_numpy(np.float32),
        lambda it: sparse.csc_array(it.to_numpy()),
        lambda it: pl.DataFrame({name: it[name].to_numpy() for name in it}),
    ],
)
def test_an_evasion_has_one_country_in_the_container_given(packed):
    samples = packed(X)
    found = evade(MODEL, samples, ONLY_COUNTRY)
    assert set(found.cost[found.status == "evaded"]) == {1}
    assert found.exact.all()
    assert (dense(found.samples)[:, 1:].sum(axis=1) == 1).all()
    assert type(found.samples) is type(samples)


@pytest.mark.parametrize("dtype", [bool, "boolean", "uint8", float, "category", object])
def test_dummies_keep_their_type(dtype):
    samples = X.astype(dict.fromkeys(COUNTRIES, bool)).astype(dict.fromkeys(COUNTRIES, dtype))
    found = evade(
        lambda it: it.country_de.astype(bool), samples[:20], ONLY_COUNTRY, reference=samples
    )
    assert set(found.status) == {"missed", "evaded"}
    assert found.samples.dtypes.equals(samples.dtypes)
    assert (found.samples[COUNTRIES].astype(int).sum(axis=1) == 1).all()


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        VotingClassifier([("a", LogisticRegression()), ("b", DecisionTreeClassifier(max_depth=2))]),
        lambda samples: MODEL.predict(samples),
    ],
)
def test_every_method_switches_the_category(model):
    model = model.fit(X, y) if hasattr(model, "fit") else model
    found = evade(model, X[:30], ONLY_COUNTRY, reference=X)
    assert set(found.cost[found.status == "evaded"]) == {1}
    assert (found.samples[COUNTRIES].sum(axis=1) == 1).all()


def test_a_switch_reads_as_one_change():
    found = evade(MODEL, X, ONLY_COUNTRY)
    (change,) = found.changes(np.flatnonzero(found.status == "evaded")[0])
    assert (change.name, change.old) == ("country", "de")
    assert change.new in ("fr", "us")


def test_without_recognition_dummies_change_one_by_one():
    for off in (False, []):
        found = evade(MODEL, X, ThreatModel(columns={0: FIXED}, one_hot=off))
        assert (found.samples[COUNTRIES].sum(axis=1) != 1).any()


def test_a_broken_row_is_named_and_may_switch():
    rows = pd.DataFrame(
        [[1, 1, 0, 0], [3, 1, 1, 0], [1, 2, 0, 0], [-9, 1, 1, 1]], columns=X.columns
    )
    found = evade(MODEL, rows, ONLY_COUNTRY, reference=X)
    assert found.status[[0, 2, 3]].tolist() == ["evaded", "evaded", "missed"]
    assert found.samples[COUNTRIES].sum(axis=1)[[0, 2, 3]].tolist() == [1, 1, 3]
    assert found.changes(2)[0].old == "invalid"
    assert any("'country' is already broken in 3 samples (at 1, 2, 3," in it for it in found.notes)


def test_the_codes_that_set_a_dummy():
    table = container_of(X)
    table = folded(ThreatModel(), table, table)
    column, values = table.dummy(2)
    assert table.dummy(0) is None
    assert (values[table.numbers[:, [column]].toarray().ravel().astype(int)] == X.country_fr).all()


@pytest.mark.parametrize(
    "names",
    [
        COUNTRIES,
        ["cat__country_de", "cat__country_fr", "cat__country_us"],
        ["x0_de", "x0_fr", "x0_us"],
        ["countryde", "countryfr", "countryus"],
        ["country.de", "country.New Zealand", "country.New Guinea"],
    ],
)
def test_names_are_recognised_in_few_rows_and_with_a_category_dropped(names):
    named = X.set_axis(["amount", *names], axis=1)
    assert groups_of(named[:12]) == [[1, 2, 3]]
    assert groups_of(named.drop(columns=names[2])) == [[1, 2]]


def test_unnamed_neighbours_are_recognised_on_strong_evidence():
    random = np.random.default_rng(0)
    first, second = (np.eye(size)[random.integers(size, size=300)] for size in (2, 4))
    flag = random.integers(2, size=(300, 1))
    assert groups_of(np.hstack([flag, first, second, flag])) == [[1, 2], [3, 4, 5, 6]]
    assert groups_of(np.hstack([flag * 0.5, second[:, 1:]])) == [[1, 2, 3]]
    assert groups_of(np.hstack([first, second])[:8]) == []
    assert groups_of(second, ThreatModel(direction="up")) == []
    # The last column may be a category that these rows lack.
    assert groups_of(np.hstack([second, 0 * flag])) == []


def test_flags_that_happen_to_be_exclusive_are_left_alone():
    rare = pd.DataFrame(np.eye(300)[:, :3], columns=["url_ip", "url_at", "url_port"])
    assert groups_of(rare) == groups_of(rare[:1]) == []
    by_class = pd.DataFrame({"word_pills": y * X.country_de, "word_agenda": 1 - y})
    assert groups_of(by_class) == groups_of(by_class.to_numpy()) == []
    assert groups_of(sparse.random_array((200, 50_000), density=1e-3, rng=0) > 0) == []


def test_a_column_that_is_declared_to_hold_more_is_no_dummy():
    assert groups_of(X, ThreatModel(columns={"country_us": {"high": 5}})) == [[1, 2]]


def test_declared_groups_add_to_those_recognised():
    samples = X.assign(a=np.arange(300) == 0, b=np.arange(300) == 1)
    assert groups_of(samples, ThreatModel(one_hot=[["a", "b"]])) == [[4, 5], [1, 2, 3]]


@pytest.mark.parametrize(
    ("one_hot", "message"),
    [
        ([["country_de", "country_fra"]], "did you mean 'country_fr'"),
        ([COUNTRIES[:2], [2, 3]], "lists the column 'country_fr' twice"),
        ([["country_de"]], "two columns or more"),
        (COUNTRIES, "lists of columns"),
        ([["country_de", 1.5]], "not the name or position"),
        ([["country_de", "amount"]], "'amount' holds other values than 0 and 1"),
        ([["country_de", "shop"]], "'shop' holds text"),
    ],
)
def test_a_faulty_group_is_refused(one_hot, message):
    with pytest.raises(InputError, match=message):
        groups_of(X.assign(shop="web"), ThreatModel(one_hot=one_hot))


@pytest.mark.parametrize("one_hot", [None, False, [], [tuple(COUNTRIES), np.arange(4, 6)]])
def test_a_threat_file_holds_the_groups(one_hot, tmp_path):
    threat = ThreatModel(direction="up", one_hot=one_hot)
    (tmp_path / "threat.toml").write_text(threat.to_toml())
    assert ThreatModel.from_toml(tmp_path / "threat.toml") == threat
    assert ("one_hot" in repr(threat)) == (one_hot is not None)


def test_infer_writes_the_groups_out():
    threat = ThreatModel.infer(X)
    assert threat.one_hot == [COUNTRIES]
    assert (evade(MODEL, X, threat).cost == evade(MODEL, X).cost).all()


def test_an_audit_lists_the_groups(tmp_path):
    result = audit(MODEL, X, y, ThreatModel(columns={0: FIXED, "country_us": FIXED | {"cost": 2}}))
    (group,) = result.threat.one_hot
    assert (group.name, group.columns, group.fixed) == ("country", (*COUNTRIES,), ("country_us",))
    assert (group.cost, group.allows_none, group.recognised) == (2, False, True)
    assert result.levers[0].name == "country"
    result.to_html(tmp_path / "report.html")
    assert "country (recognised)" in (tmp_path / "report.html").read_text()


def test_rules_read_dummy_columns():
    samples = X.assign(fee=5.0 * X.country_fr)
    model = LogisticRegression().fit(samples, y)
    relations = ["country_us <= old(country_us)", "country_de == 1 or country_de == 0"]
    threat = ThreatModel(columns={0: FIXED}, relations=relations, derived={"fee": "5 * country_fr"})
    found = evade(model, samples[:20], threat, reference=samples)
    evasions = found.samples[found.status == "evaded"]
    assert set(map(tuple, evasions[[*COUNTRIES, "fee"]].to_numpy())) == {(0, 1, 0, 5)}


def test_a_column_that_rules_move_is_no_dummy():
    actions = {"move": {"changes": {"country_us": 1}}}
    assert groups_of(X, ThreatModel(actions=actions)) == [[1, 2]]
    with pytest.raises(InputError, match="'country_us' changes with its group"):
        groups_of(X, ThreatModel(actions=actions, one_hot=[COUNTRIES]))


def test_defences_see_a_switch_as_going_both_ways():
    threat = ThreatModel(direction="up", columns={"country_de": {"cost": 2}})
    assert monotone_constraints(X, threat).tolist() == [1, 0, 0, 0]
    reach = reach_through([], X, X, threat)
    assert reach.rise[1:].tolist() == reach.fall[1:].tolist() == [0.5] * 3
    weights = BoundedLinearSVC(bound=0.1, threat=threat).fit(X, y).coef_[0, 1:]
    assert np.ptp(weights) == pytest.approx(2 * 0.1)


def test_probes_have_one_country():
    cube = cube_for(X, y == 1, None)
    points = np.random.default_rng(0).random((50, cube.dimensions))
    samples = cube.samples(points, cube.bases[:50])
    assert (samples[COUNTRIES].sum(axis=1) == 1).all()
    assert samples[COUNTRIES].any().all()
    again = cube.samples(cube.points(samples), cube.bases[:50])
    assert again[COUNTRIES].equals(samples[COUNTRIES])


def test_selection_prices_a_switch_for_any_part_of_a_group():
    rules = {"amount": FIXED, "country_us": {"cost": 3}}
    selector = AdversarialFeatureSelector(
        LogisticRegression(), 2, threat=ThreatModel(direction="up", columns=rules), cv=2
    )
    path = selector.fit(X[:100].assign(amount=X.amount * 1e-9), y[:100]).path_
    caught = X.country_de[:100][y[:100] == 1].mean()
    assert path.security.tolist() == pytest.approx([3 * caught] * 2, rel=0.05)
