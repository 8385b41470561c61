"""One repeat: select features both ways, then attack a model of each size."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import clone

from reproductions.selection_study.design import FPR, HARDNESS_CAP, Design, Samples
from stockade import audit
from stockade._util.errors import InputError
from stockade.defenses import AdversarialFeatureSelector

_COLUMNS = ["repeat", "selection", "size", "measure", "knowledge", "budget", "value"]


def measure_repeat(design: Design, train: Samples, test: Samples, repeat: int) -> pd.DataFrame:
    """One row for each value measured. The number of the repeat is also its seed."""
    # One run passes through every size on its way to the last.
    last_size = max(design.sizes) if design.direction == "forward" else min(design.sizes)
    rows = []
    for selection, weight in design.security_weights.items():
        selector = AdversarialFeatureSelector(
            design.estimator,
            last_size,
            design.direction,
            weight,
            design.threat,
            budget=HARDNESS_CAP,
            random_state=repeat,
        ).fit(*train)
        for size in design.sizes:
            support = selector.support_at(size)
            measured = _measures(design, train.columns(support), test.columns(support), repeat)
            rows += [(repeat, selection, size, *it) for it in measured]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _measures(
    design: Design, train: Samples, test: Samples, seed: int
) -> Iterator[tuple[str, Any, Any, float]]:
    model = clone(design.estimator).fit(*train)
    attack = partial(audit, model, *test, design.threat, random_state=seed)
    yield "accuracy", None, None, model.score(*test)

    # As in the paper, hardness is taken at the model's own threshold and the curves at another.
    results = _by_knowledge(partial(attack, budget=HARDNESS_CAP))
    yield "certified hardness", "perfect", None, results["perfect"].certified_hardness
    for knowledge, result in results.items():
        yield "hardness", knowledge, None, result.hardness

    if train.X.shape[1] in design.curve_sizes:
        results = _by_knowledge(partial(attack, budget=design.budget, fpr=FPR))
        for knowledge, result in results.items():
            for budget, rate in zip(result.budgets, result.detection_rate, strict=True):
                yield "detection", knowledge, budget, rate


def _by_knowledge(attack: Callable[..., Any]) -> dict[str, Any]:
    try:
        limited = attack(knowledge="limited", surrogate_draws=1)
    except InputError as error:
        # On a few features all flagged samples may be alike, which leaves a surrogate none to see.
        print(f"Left out one limited attack: {error}", flush=True)
        return {"perfect": attack()}
    return {"perfect": limited.perfect, "limited": limited}
