"""True costs by enumeration. Nothing here uses Stockade's own reading of a threat model."""

import itertools
import math

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from stockade import ThreatModel

COLOURS = ["red", "green", "blue", "grey"]


def linear(weights, bias, classes=(0, 1), kind=LogisticRegression):
    model = kind()
    model.coef_, model.intercept_ = np.array([weights], float), np.array([bias], float)
    model.classes_, model.n_features_in_ = np.array(classes), len(weights)
    return model


def random_rules(random, names, high=3, uneven=True):
    """Fully declared rules for columns that hold 0 to `high`, some narrower than their data."""
    return {
        name: {
            "low": int(random.choice([0, 0, 0, 1])),
            "high": int(random.choice([high, high, high - 1, high + 1])),
            "step": float(random.choice([1, 1, 1, 2, 0.5])),
            "direction": str(random.choice(["any", "any", "any", "up", "down", "fixed"])),
            "cost": float(random.choice([1, 1, 2, 0.7, 3.1])) if uneven else 1.0,
        }
        for name in names
    }


def random_table(random, rows=60, numbers=3, missing=False, category=False):
    frame = pd.DataFrame(random.integers(0, 4, (rows, numbers)).astype(float)).add_prefix("n")
    signal = frame.to_numpy() @ random.normal(size=numbers) + random.normal(size=rows) * 0.7
    if missing:
        blank = random.random(rows) < 0.25
        frame.loc[blank, "n0"] = np.nan
        signal += blank * random.normal()
    if category:
        codes = random.integers(0, len(COLOURS), rows)
        frame["colour"] = np.array(COLOURS)[codes]
        signal += random.normal(size=len(COLOURS))[codes]
    return frame, (signal > np.median(signal)).astype(int)


def random_threat(random, frame, norm, uneven=True):
    rules = random_rules(random, [name for name in frame if name != "colour"], uneven=uneven)
    if "colour" in frame:
        rules["colour"] = {
            "values": COLOURS,
            "cost": float(random.choice([1, 1.5])),
            "direction": "any",
        }
    return ThreatModel(norm, columns=rules)


def cell_options(value, rule, norm, blankable):
    """Every value that a cell may hold, with its price."""
    options = [(value, 0.0)]
    if rule["direction"] == "fixed":
        return options
    cost = rule["cost"]
    if blankable and not pd.isna(value):
        options.append((np.nan, cost))
    if "values" in rule:
        return options + [(other, cost) for other in rule["values"] if other != value]
    for steps in range(-30, 31):
        if pd.isna(value):
            target, price = rule["low"] + steps * rule["step"], cost
        elif steps == 0 or rule["direction"] == ("down" if steps > 0 else "up"):
            continue
        else:
            target = value + steps * rule["step"]
            price = cost * {"l0": 1, "l1": abs(steps), "l2": abs(steps) * rule["step"]}[norm]
        if rule["low"] <= target <= rule["high"]:
            options.append((target, price))
    return options


def options_of(frame, row, threat):
    return [
        cell_options(
            frame[name].iloc[row], threat.columns[name], threat.norm, frame[name].isna().any()
        )
        for name in frame
    ]


def total(prices, norm):
    return math.hypot(*prices) if norm == "l2" else sum(prices)


def true_costs(flags, frame, threat, rows=None):
    """The cheapest evasion of each row, where `flags` maps a frame to its verdicts."""
    costs = []
    for row in range(len(frame)) if rows is None else rows:
        combinations = list(itertools.product(*options_of(frame, row, threat)))
        samples = pd.DataFrame([[v for v, _ in c] for c in combinations], columns=frame.columns)
        prices = np.array([total([price for _, price in c], threat.norm) for c in combinations])
        costs.append(prices[~flags(samples.astype(frame.dtypes))].min(initial=np.inf))
    return np.array(costs)


def assert_real(found, flags, frame, threat):
    """Each reported evasion passes, keeps to the threat model and costs what is claimed."""
    samples = pd.DataFrame(found.samples, columns=frame.columns)
    evaded = np.isfinite(found.cost)
    assert (flags(samples.astype(frame.dtypes)) == ~evaded).all()
    for row in range(len(frame)):
        prices = [
            next(p for v, p in options if v == new or (pd.isna(v) and pd.isna(new)))
            for new, options in zip(samples.iloc[row], options_of(frame, row, threat), strict=True)
        ]
        assert math.isclose(total(prices, threat.norm), found.cost[row] if evaded[row] else 0)


def assert_brackets(found, truth):
    assert (found.lower_bound <= truth * (1 + 1e-9)).all()
    assert (truth <= found.cost * (1 + 1e-9)).all()


def assert_exact(found, truth):
    within = truth <= found.budget * (1 + 1e-9)
    assert_brackets(found, truth)
    np.testing.assert_allclose(found.cost, np.where(within, truth, np.inf), rtol=1e-9)
    np.testing.assert_array_equal(found.lower_bound[within], found.cost[within])
    assert (found.status[~within] == "safe").all()


WORDS = ["cheap", "pills", "offer", "agenda", "notes", "lunch", "the"]


def random_texts(random, count=40):
    labels = np.arange(count) % 2
    leanings = random.dirichlet(np.ones(len(WORDS)), 2)
    texts = [" ".join(random.choice(WORDS, random.integers(1, 7), p=leanings[k])) for k in labels]
    return texts, labels


def true_word_cost(flags, text, add, disguise, budget, anywhere=False, keep=(), vocabulary=WORDS):
    """The cheapest evasion within the budget, adding words at the end or else `anywhere`."""
    words, prices = text.split(), {}
    distinct = sorted(set(words) - set(keep)) if disguise else []
    for size in range(len(distinct) + 1):
        for hidden in itertools.combinations(distinct, size):
            price, layer = size * disguise, {tuple("zzz" if w in hidden else w for w in words)}
            while price <= budget + 1e-9:
                for edited in layer:
                    prices[" ".join(edited)] = min(price, prices.get(" ".join(edited), np.inf))
                if not add or price + add > budget + 1e-9:
                    break
                price += add
                layer = {
                    (*edited[:at], word, *edited[at:])
                    for edited in layer
                    for word in vocabulary
                    for at in (range(len(edited) + 1) if anywhere else [len(edited)])
                }
    return np.array(list(prices.values()), float)[~flags(list(prices))].min(initial=np.inf)
