"""Random relations, derived columns and actions, against every edit.

Python's own `eval` gives the rules their meaning here.
"""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from stockade import ThreatModel, evade

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS, KINDS, HIGH, BUDGET = list("abcd"), ["x", "y", "z"], 4, 3.5
LINEAR = {
    "relations": [
        "a <= b",
        "a + 2 * b < c + 7",
        "a + b == old(a) + old(b)",
        "c >= 0.5 * old(c)",
        "a == 0 or b > 1",
        "not (a > 2 and c < 2)",
        "b < 3 or kind == 'y'",
        "kind == old(kind) or c != old(c)",
        "abs(a - old(a)) + abs(b - old(b)) <= 2",
        "max(a, b) >= c",
        "(a > 1) + (b > 1) + (c > 1) != 2",
        "t <= old(t) + 1",
    ],
    "derived": [
        "a + b",
        "a - 0.5 * c",
        "b + c + d",
        "min(a, c)",
        "abs(b - c)",
        "a > b",
        "3 * a - b",
    ],
}
CURVED = {
    "relations": ["a * b <= 6", "a / b < 2", "log(c + 1) >= 0.3 * a"],
    "derived": ["a * b", "a / (b + 1)", "log(a + c + 1)", "c / (d + 1) - a * a"],
}
ACTIONS = [{"a": 1, "b": 1}, {"b": -1, "c": 2}, {"a": -1}, {"c": -1, "d": -1}, {"d": 1, "a": -2}]
MODELS = {
    "linear": ("passthrough", LogisticRegression()),
    "scaled": (StandardScaler(), LogisticRegression()),
    "stepped": (Binarizer(threshold=1), LogisticRegression()),
    "bent": (FunctionTransformer(np.arcsinh), LogisticRegression()),
    # On tables this small, threads spend far longer waiting than working.
    "light": (
        "passthrough",
        LGBMClassifier(n_estimators=12, min_child_samples=3, verbose=-1, n_jobs=1),
    ),
    "extreme": ("passthrough", XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1)),
    "forest": (StandardScaler(), RandomForestClassifier(5, max_depth=4, random_state=0)),
    "filled": (SimpleImputer(add_indicator=True), LogisticRegression()),
    "kernel": ("passthrough", SVC()),
}


def value_of(source, new, old):
    """The expression on two frames. pandas wants & | ~ where a rule has words."""
    names = {name: new[name].to_numpy() for name in new}
    names |= {f"old_{name}": old[name].to_numpy() for name in old}
    names |= {"min": np.minimum, "max": np.maximum, "log": np.log}
    source = re.sub(r"old\((\w+)\)", r"old_\1", source).replace("(a > 1)", "1 * (a > 1)")
    if " or " in source or " and " in source:
        inner = source.removeprefix("not ").replace(" or ", ") | (").replace(" and ", ") & (")
        source = f"{'~' * source.startswith('not')}(({inner}))"
    with np.errstate(all="ignore"):
        return eval(source, {}, names)


def breaks(relation, new, old):
    is_open = (new["a"] == 0) & (new["b"] == 0) & ("a / b" in relation)
    return ~value_of(relation, new, old) & ~is_open.to_numpy() & ~reads_a_gap(relation, new, old)


def reads_a_gap(source, new, old):
    """In these rules, a gap leaves a relation open or true, and makes a formula a gap."""
    gaps = [new[it].isna() for it in "at" if re.search(rf"(?<!old\()\b{it}\b", source)]
    gaps += [old[it].isna() for it in "at" if f"old({it})" in source]
    return np.any([np.zeros(len(new)), *gaps], axis=0)


def worked_out(formula, new, old):
    return np.where(reads_a_gap(formula, new, old), np.nan, value_of(formula, new, old))


def case_of(seed, kinds, language, twist=None):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(0, HIGH + 1, (150, 4)).astype(float), columns=NUMBERS)
    frame["kind"], formula = (
        random.choice(KINDS, len(frame)),
        str(random.choice(language["derived"])),
    )
    frame.loc[random.random(len(frame)) < 0.3 if twist == "gaps" else [], "a"] = np.nan
    frame["t"] = worked_out(formula, frame, frame)
    frame.loc[::7, "t"] += 1
    signal = StandardScaler().fit_transform(frame[[*NUMBERS, "t"]].fillna(2.5)) @ random.normal(
        size=5
    )
    signal += (frame["kind"] == "x") + random.normal(size=len(frame)) / 2

    def rule():
        direction = str(random.choice(["any", "any", "any", "up", "down", "fixed"]))
        cost = float(random.choice([1, 1, 1.5, 0.7]))
        step = int(twist not in ("continuous", "single"))
        return {"low": 0, "high": HIGH, "step": step, "direction": direction, "cost": cost}

    columns = {name: rule() for name in NUMBERS} | {"kind": {"values": KINDS}}
    columns["t"] = {} if "derived" in kinds else {"direction": "fixed"}
    columns["a"] |= {"blank": twist == "gaps"}
    if twist == "single":
        frame[[*NUMBERS, "t"]] = frame[[*NUMBERS, "t"]].astype(np.float32)
    chosen = random.choice(len(ACTIONS), 2, replace=False)
    rules = {
        "relations": random.choice(language["relations"], 2, replace=False).tolist(),
        "derived": {"t": formula},
        "actions": {f"act {at}": {"cost": 1 + at % 2 / 4, "changes": ACTIONS[at]} for at in chosen},
    }
    norm = ("l0", "l1", "l2")[seed % 3]
    threat = ThreatModel(norm, columns=columns, blank=False, **{it: rules[it] for it in kinds})
    return frame, (signal > np.median(signal)).astype(int), threat


def true_cost(model, sample, threat):
    actions, power = list((threat.actions or {}).values()), 2 if threat.norm == "l2" else 1
    ranges = [range(HIGH + 1)] * len(NUMBERS) + [KINDS] + [range(4)] * len(actions)
    ranges[0] = [*ranges[0], *[np.nan] * threat.columns["a"]["blank"]]
    new = pd.DataFrame(itertools.product(*ranges), columns=[*NUMBERS, "kind", *range(len(actions))])
    old = sample.loc[sample.index.repeat(len(new))].reset_index(drop=True)
    times = [new.pop(at) for at in range(len(actions))]
    costs = (new["kind"] != old["kind"]) * 1.0
    costs += sum((it["cost"] * count) ** power for it, count in zip(actions, times, strict=True))
    for name in NUMBERS:
        rule, move = threat.columns[name], new[name] - old[name]
        move -= sum(it["changes"].get(name, 0) * n for it, n in zip(actions, times, strict=True))
        is_filled_or_blanked = new[name].isna() != old[name].isna()
        size = (
            move.abs() > 0 if threat.norm == "l0" else move.abs().fillna(0)
        ) + is_filled_or_blanked
        costs += (rule["cost"] * size) ** power
        barred = {"any": [], "up": [-1], "down": [1], "fixed": [-1, 1]}[rule["direction"]]
        costs[np.sign(move).isin(barred) | (is_filled_or_blanked & (len(barred) == 2))] = np.inf
    new["t"] = old["t"]
    for formula in (threat.derived or {}).values():
        inputs = [name for name in NUMBERS if re.search(rf"\b{name}\b", formula)]
        is_touched = (new[inputs].fillna(-1) != old[inputs].fillna(-1)).any(axis=1)
        new["t"] = np.where(is_touched, worked_out(formula, new, old), old["t"])
    for relation in threat.relations or ():
        costs[breaks(relation, new, old) & ~breaks(relation, old, old)] = np.inf
    costs = costs ** (1 / power)
    affordable = costs <= BUDGET + 1e-9
    return np.min(costs[affordable][model.predict(new[affordable]) == 0].to_numpy(), initial=np.inf)


def attacked(name, seed, kinds, language=LINEAR, rows=4, twist=None):
    frame, y, threat = case_of(seed, kinds, language, twist)
    numbers, head = MODELS[name]
    steps = make_column_transformer((numbers, [*NUMBERS, "t"]), (OneHotEncoder(), ["kind"]))
    model = make_pipeline(steps, head).fit(frame, y)
    X = frame[model.predict(frame) == 1][:rows].reset_index(drop=True)
    found = evade(model, X, threat, budget=BUDGET, reference=frame)
    truth = np.array([true_cost(model, X.iloc[[row]], threat) for row in range(len(X))])
    assert found.doubt is None
    assert (np.where(truth < np.inf, found.lower_bound, 0) <= truth + 1e-9).all(), threat
    assert twist in ("continuous", "single") or (found.cost >= truth - 1e-9).all(), threat
    assert (model.predict(found.samples) == np.isinf(found.cost)).all()
    return found, truth


KINDS_OF_RULE = [["relations"], ["derived"], ["actions"], ["relations", "derived", "actions"]]


@pytest.mark.parametrize("name", [it for it in MODELS if it not in ("filled", "kernel")])
@pytest.mark.parametrize("kinds", KINDS_OF_RULE, ids=" ".join)
def test_additive_models_and_trees_equal_enumeration(name, kinds):
    first = 3 * (4 * list(MODELS).index(name) + KINDS_OF_RULE.index(kinds))
    for seed in range(first, first + 3):
        found, truth = attacked(name, seed, kinds)
        np.testing.assert_allclose(found.cost, truth)
        assert found.exact.all()


@pytest.mark.parametrize("name", ["filled", "light"])
@pytest.mark.parametrize("twist", ["gaps", "continuous", "single"])
def test_gaps_and_fractions_are_solved_too(name, twist):
    """Whole values are only some of the continuous ones, so those may cost less."""
    for seed, kinds in enumerate(KINDS_OF_RULE):
        found, truth = attacked(name, seed + len(twist), kinds, twist=twist)
        assert (found.cost <= truth * (1 + 1e-5)).all()
        assert twist == "single" or found.exact.all()


@pytest.mark.parametrize("name", ["linear", "bent", "light"])
@pytest.mark.parametrize("kinds", [["relations"], ["derived"]], ids=" ".join)
def test_ratios_and_products_get_an_evasion_and_a_bound(name, kinds):
    for seed in range(3):
        found, truth = attacked(name, seed + 3 * len(name), kinds, CURVED)
        assert (np.isfinite(found.cost) == np.isfinite(truth)).all()
        assert (found.lower_bound > 0).all()


@pytest.mark.parametrize("kinds", KINDS_OF_RULE, ids=" ".join)
def test_any_other_model_is_bracketed(kinds):
    attacked("kernel", 0, kinds)


def test_logarithms_of_large_amounts_get_a_close_bound():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 2000, (300, 2)) * 10, columns=["a", "b"])
    frame["t"] = frame["a"] + frame["b"]
    steps = FunctionTransformer(np.log1p), StandardScaler()
    model = make_pipeline(*steps, LogisticRegression()).fit(frame, frame["t"] + frame["a"] > 3e4)
    threat = ThreatModel("l1", low=0, high=1e5, step=10, cost=0.01, derived={"t": "a + b"})
    found = evade(model, X := frame[model.predict(frame)][:2], threat, budget=200, reference=frame)
    assert (found.lower_bound >= 0.99 * found.cost).all()
    for (a, b, _), bound in zip(X.to_numpy(), found.lower_bound, strict=True):
        falls = np.arange(round(bound * 100)) * 10
        new = pd.DataFrame({"a": a - falls, "b": b - falls[::-1]}).query("a >= 0 and b >= 0")
        assert model.predict(new.assign(t=new["a"] + new["b"])).all()


def test_a_ratio_of_large_amounts_keeps_its_bound():
    """Its rows have weights too small for the linear solver."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"before": (10 ** random.uniform(9, 11, 300)).round()})
    frame["amount"] = (frame["before"] * random.random(300)).round()
    frame["ratio"] = frame["amount"] / frame["before"]
    model = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(frame, frame["ratio"] > 0.5)
    rules = {
        "derived": {"ratio": "amount / before"},
        "relations": ["amount >= 0.9 * old(amount)", "before <= 1.1 * old(before)"],
    }
    threat = ThreatModel(low=0, high=np.inf, step=1, **rules)
    found = evade(model, frame[frame["ratio"] > 0.8][:2], threat, reference=frame)
    assert found.status.tolist() == ["safe", "safe"]


def test_hundreds_of_unrelated_weights_beside_a_rule():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(20, size=(300, 400))).add_prefix("c")
    model = LogisticRegression().fit(frame, frame.sum(axis=1) > 3800)
    flagged = frame[model.predict(frame)][:2]
    free, ruled = (
        evade(model, flagged, threat, reference=frame)
        for threat in (ThreatModel(), ThreatModel(derived={"c0": "old(c0) + 0 * c1"}))
    )
    assert ruled.exact.all()
    assert (free.cost <= ruled.cost).all()
    assert (ruled.cost <= free.cost + 1).all()
