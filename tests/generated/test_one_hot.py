"""Tables with dummy columns, held against every edit that the manual allows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st

from stockade import ThreatModel, evade
from tests.generated.classifiers import CLASSIFIERS, LINEAR, TREES, flags
from tests.generated.enumeration import cheapest_passing
from tests.generated.tables import AUDITED, ROWS, Column, TableCase, fitted, packed

pytestmark = pytest.mark.filterwarnings("ignore")
BUDGET, HIGH = 20, 3
FAULTS = {"none": None, "two ones": 1, "gap": np.nan, "another value": 2, "all zeros": 0}


@dataclass(frozen=True)
class Group:
    size: int
    has_none: bool
    fixed: int | None
    costs: tuple[float, ...]


groups = st.builds(
    Group,
    size=st.integers(2, 4),
    has_none=st.booleans(),
    fixed=st.sampled_from([None, None, 0, 1]),
    costs=st.sampled_from([(), (), (0.5,), (2, 3)]),
)


def table_of(groups, random):
    """A count and the groups' dummies, shuffled; the labels; and each group's columns."""
    cells = {"count": random.integers(HIGH + 1, size=ROWS)}
    signal, members = cells["count"] * random.normal(), []
    for number, group in enumerate(groups):
        levels = random.integers(-group.has_none, group.size, size=ROWS)
        signal = signal + random.normal(size=group.size + 1)[levels]
        members.append([f"g{number}_{level}" for level in range(group.size)])
        cells |= {name: levels == level for level, name in enumerate(members[-1])}
    frame = pd.DataFrame(cells).astype(float)[random.permutation(list(cells))]
    return frame, (signal + random.normal(size=ROWS) * 0.3 > np.median(signal)).astype(int), members


def switches(group, held):
    """What a group may come to hold, each with its price."""
    if group.fixed is not None and held[group.fixed] != 0:
        return []
    levels = [it for it in range(-group.has_none, group.size) if it != group.fixed]
    return [(tuple(np.arange(group.size) == it), max(group.costs, default=1)) for it in levels]


@settings(max_examples=max(settings().max_examples // 3, 1))
@given(
    groups=st.lists(groups, min_size=1, max_size=2),
    seed=st.integers(0, 10_000),
    container=st.sampled_from(["frame", "array", "float32", "int", "sparse"]),
    steps=st.sampled_from([(), (), ("maxabs",), ("mean",), ("log1p",), ("twice",), ("best",)]),
    classifier=st.sampled_from(sorted(CLASSIFIERS)),
    wrapper=st.sampled_from(["none"] * 4 + ["bagged"]),
    norm=st.sampled_from(["l0", "l1", "l2"]),
    direction=st.sampled_from([None, "up"]),
    fault=st.sampled_from(sorted(FAULTS)),
)
def test_groups_are_solved_as_enumeration_solves_them(
    groups, seed, container, steps, classifier, wrapper, norm, direction, fault
):
    assume(classifier != "isolation")  # Its classes are not 0 and 1.
    frame, y, members = table_of(groups, np.random.default_rng(seed))
    columns = (Column("flag"),) * frame.shape[1]
    case = TableCase(seed, columns, container, steps, "", classifier, wrapper)
    audited = frame[:AUDITED].copy()
    if FAULTS[fault] is not None:
        audited.loc[:1, members[0][:2]] = FAULTS[fault]
    try:
        model = fitted(case, packed(case, frame), y)
        flagged = flags(model, packed(case, audited), 1, None)
    except Exception:
        reject()  # The library itself has no use for this pipeline, or for a gap.

    place = frame.columns.get_loc
    rules = {place("count"): {"low": 0, "high": HIGH, "step": 1, "direction": "any"}}
    for group, names in zip(groups, members, strict=True):
        rules |= {place(name): {"cost": it} for name, it in zip(names, group.costs, strict=False)}
        if group.fixed is not None:
            rules.setdefault(place(names[group.fixed]), {})["direction"] = "fixed"
    one_hot = [list(map(place, names)) for names in members]
    threat = ThreatModel(norm, direction=direction, columns=rules, one_hot=one_hot)
    found = evade(
        model, packed(case, audited), threat, budget=BUDGET, reference=packed(case, frame)
    )

    def judge(rows):
        flat = [[count, *np.concatenate(held)] for count, *held in rows.to_numpy()]
        cells = pd.DataFrame(flat, columns=["count", *np.concatenate(members)], dtype=float)
        return flags(model, packed(case, cells[frame.columns]), 1, None)

    assert found.doubt is None
    is_exact = wrapper == "none" and classifier in LINEAR | TREES
    for row in np.flatnonzero(flagged)[:4]:
        count, held = audited["count"][row], [tuple(audited.loc[row, it]) for it in members]
        counts = [(it, 1 if norm == "l0" else abs(it - count)) for it in range(HIGH + 1)]
        options = [counts, *map(switches, groups, held)]
        cost, _ = cheapest_passing(judge, pd.Series([count, *held]), options, norm)
        assert found.lower_bound[row] <= cost * (1 + 1e-6)
        assert found.cost[row] >= cost * (1 - 1e-6)
        if is_exact:
            assert found.exact[row]
            assert found.cost[row] == pytest.approx(cost)
