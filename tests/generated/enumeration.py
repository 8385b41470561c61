"""Edits that the manual allows, with their prices. Nothing here uses Stockade's own reading.

A continuous or open column has more values than can be listed, so these are only some of the edits.
No bound may exceed the cheapest of them that passes.
"""

import itertools
import math

import numpy as np
import pandas as pd

from tests.generated.classifiers import NATIVE, TREES
from tests.generated.tables import LABELS

EXTREMES = [0, -1, 1, -0.5, 1e-20, -1e-20, -50, 1e5, 1e20, -1e20, 1e36]
# Behind these steps, a tree's column is known only value by value or only where it is defined.
ROUGH = {"clipped log", "one-hot too", "log1p", "log", "sqrt", "box-cox", "twice"}
# And behind these, whatever else the pipeline holds.
TABULATED = {"impute 1", "wave", "bins", "splines", "one squared"}
TABULATED |= {"single bins", "steep splines", "ramps", "periodic"}


def options_of(case, column, rule, seen, trained, value, random):
    """Some values that a cell may come to hold, each with its price."""
    direction, cost, present = rule.get("direction"), rule.get("cost", 1), seen.dropna().tolist()
    if direction == "fixed":
        return []
    is_limited = rule.keys() & {"low", "high", "values", "direction"}
    may_blank = seen.isna().any() or not is_limited or None in rule.get("values", ())
    options = [(np.nan, cost)] if rule.get("blank", may_blank) and not pd.isna(value) else []

    def may_reach(new):
        has_order = column.kind != "strings" and not (
            column.kind in LABELS and case.container == "typed"
        )
        against = "down" if not has_order or pd.isna(value) or new > value else "up"
        return new != value and (not has_order or pd.isna(value) or direction != against)

    if "values" in rule or column.kind in LABELS:
        unknown = ["other"] if column.kind == "strings" else [99, -7]
        values = rule.get("values") or [*trained.dropna().unique(), *unknown]
        return options + [(it, cost) for it in values if it is not None and may_reach(it)]
    if not present or "one-hot too" in case.steps:
        return options
    numbers = _numbers(case, rule, present, trained.dropna().tolist(), value, random)
    return options + [(new, price) for new, price in numbers if may_reach(new)]


def _numbers(case, rule, present, trained, value, random):
    is_whole = all(it % 1 == 0 for it in present)
    is_flag = is_whole and set(present) <= {0, 1}
    seen = (0, 1) if is_flag else (min(present), max(present))
    seen = seen if seen[0] < seen[1] else (-np.inf, np.inf)
    low, high = rule.get("low", seen[0]), rule.get("high", seen[1])
    high = np.inf if high < low else high
    step = rule.get("step", float(is_whole))
    if "step" not in rule and is_whole:
        low, high = np.ceil(low), np.floor(high)
    width = high - low if np.isfinite(high - low) else max(present) - min(present)
    rate = rule.get("cost", 1) / (step if step and case.norm == "l1" else 1)
    rate = rate if rule.keys() & {"step", "cost"} else 100 / (width or 100)

    is_rough = TABULATED & set(case.steps) or (ROUGH & set(case.steps) and len(case.steps) > 1)
    if case.classifier in TREES | NATIVE and not is_rough and not is_flag:
        low, high = rule.get("low", -np.inf), rule.get("high", np.inf)
    origin = value if not pd.isna(value) else rule.get("low", 0 if is_whole else np.nan)
    origin = 0 if np.isinf(origin) else np.ceil(origin) if "step" not in rule and step else origin

    borrowed = random.choice(trained, 5)
    wanted = [low, high, *borrowed, borrowed[:2].mean(), *random.choice(EXTREMES, 4)]
    if step:
        wanted = [
            origin + np.round((it - origin) / step) * step for it in wanted if np.isfinite(it)
        ]
        wanted += [origin + step, origin - step]
    for new in dict.fromkeys(it for it in wanted if low <= it <= high and np.isfinite(it)):
        is_sized = case.norm != "l0" and not pd.isna(value)
        stored = float(np.float32(new)) if case.container.endswith("32") and not step else new
        length = max(abs(stored - value), abs(new - value))
        yield float(new), rate * length if is_sized else rule.get("cost", 1)


def cheapest_passing(flags, sample, options, norm):
    """Of all ways to combine the options. `flags` judges a frame, and may refuse it."""

    def passes(rows):
        try:
            return ~flags(pd.DataFrame(rows, columns=sample.index, dtype=object))
        except Exception:
            if len(rows) == 1:
                return np.array([False])
            return np.concatenate([passes(rows[: len(rows) // 2]), passes(rows[len(rows) // 2 :])])

    def is_taken(at, value):
        try:
            flags(
                pd.DataFrame(
                    [[*sample[:at], value, *sample[at + 1 :]]], columns=sample.index, dtype=object
                )
            )
        except Exception:
            return False
        return True

    def combined(options):
        return list(
            itertools.product(*([(it, 0), *its] for it, its in zip(sample, options, strict=True)))
        )

    try:
        edits = combined(options)
        passing = ~flags(
            pd.DataFrame(
                [[it for it, _ in edit] for edit in edits], columns=sample.index, dtype=object
            )
        )
    except Exception:
        edits = combined(
            [[it for it in its if is_taken(at, it[0])] for at, its in enumerate(options)]
        )
        passing = passes([[it for it, _ in edit] for edit in edits])
    total = (lambda prices: math.hypot(*prices)) if norm == "l2" else sum
    priced = (
        (total([price for _, price in edit]), edit) for edit in itertools.compress(edits, passing)
    )
    return min(priced, key=lambda it: it[0], default=(np.inf, None))
