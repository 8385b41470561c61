"""Fits each design once in a repeat, and makes every attack on it that some table needs."""

from copy import copy
from itertools import chain

import numpy as np
import pandas as pd
from sklearn.svm import LinearSVC

from reproductions.probing.cube import UnitCube
from reproductions.probing.data import PLANE, SYNTHETIC, training_sets
from stockade._util import parallel
from stockade.models.designs import DESIGNS
from stockade.probing.attackers import ATTACKERS, explore
from stockade.probing.measures import AttackMeter

RATES = ["attack_rate", "margin_density", "data_leak", "hidden_attack_rate"]
_ATTACKERS_OF = {"ensemble": ("anchor", "confident"), "randomised": ("anchor", "retrying"),
                 "hidden": ("confident", "benign")}  # fmt: skip
_UNIFORM_POINTS = 2000


def run(tables, repeats):
    """One row for each attack. A rate that is undefined is NaN, so means leave it out."""
    rows = chain.from_iterable(parallel.each(one_repeat, tables, range(repeats)))
    return pd.DataFrame(rows).astype(dict.fromkeys(RATES, float))


def one_repeat(tables, seed):
    return [
        {"data": name, "repeat": seed, **row}
        for name, (X, y) in training_sets(tables, seed).items()
        for row in attacks(fitted_designs(name, X, y, seed), X, y, seed)
    ]


def fitted_designs(data, X, y, seed):
    models = {}
    if data != SYNTHETIC:
        models["two-class"] = LinearSVC(random_state=seed).fit(X, y)
        models["around-benign"] = DESIGNS["around-benign"](seed).fit(X, y)
    if data != PLANE:
        models["simple"] = DESIGNS["simple"](seed).fit(X, y)
        models["ensemble"] = DESIGNS["ensemble"](seed).fit(X, y)
        models["randomised"] = copy(models["ensemble"]).set_params(randomize=True)
        models["hidden"] = DESIGNS["hidden"](seed).set_params(split="random").fit(X, y)
    return models


def attacks(models, X, y, seed):
    cube = UnitCube(X.shape[1])
    meter = AttackMeter(cube, X, y, seed)
    uniform = np.random.default_rng([seed, 1]).random((_UNIFORM_POINTS, cube.dimensions))
    for design, model in models.items():
        hidden = model.hidden_estimator_.predict if design == "hidden" else None
        unattacked = {"accuracy": model.score(X, y), "open": 1 - model.predict(uniform).mean()}
        for attacker in _ATTACKERS_OF.get(design, ("anchor",)):
            # With the same numbers, AP-HC filters the very probes that Anchor Points made.
            random = np.random.default_rng([seed, 2])
            exploration = explore(model.predict, cube, ATTACKERS[attacker], random, X[~y])
            measures, _ = meter.measure(exploration, model.predict, random, hidden)
            yield {
                "design": design,
                "attacker": attacker,
                "no_seed": not exploration.found_seed,
                **unattacked,
                **{name: getattr(measures, name) for name in ("queries", *RATES)},
            }
