"""The rules that are found in a table, and those that are not."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from stockade import ThreatModel, evade
from stockade.io.examples.payments import synthetic_payments
from stockade.threat.containers.wrapping import container_of
from stockade.threat.discovery.search import find_rules
from stockade.threat.one_hot.groups import folded
from stockade.workflows.inputs import DataSource
from stockade.workflows.job import Job
from stockade.workflows.threat import suggest_threat

ROWS = 600
CLAIM = "total == injury + property + vehicle"


def found(samples, seed=0):
    return [rule.statement for rule in find_rules(container_of(samples), seed)]


def amounts(*names, rows=ROWS, seed=0):
    return pd.DataFrame(
        np.random.default_rng(seed).lognormal(6, 1, (rows, len(names))), None, names
    )


def claims(rows=ROWS):
    table = amounts("injury", "property", "vehicle", "premium", rows=rows)
    table.insert(0, "total", table.injury + table.property + table.vehicle)
    return table


def test_the_payments_give_their_rules_and_nothing_else():
    payments = synthetic_payments(0).drop(columns=["date", "customer", "is_fraud"])
    table = container_of(payments)
    assert [it.statement for it in find_rules(folded(ThreatModel(), table, table), 0)] == [
        "balance_after == balance_before - amount",
        "amount_ratio == amount / usual_amount",
        "payments_last_day <= payments_last_week",
        "amount <= balance_before",
        "new_payee == 0 or type == 'transfer'",
    ]


def with_some(table, share, value):
    return table.mask(np.random.default_rng(1).random(table.shape) < share, value)


@pytest.mark.parametrize(
    "written",
    [
        lambda it: it,
        lambda it: it.head(40),
        lambda it: it.round(2),
        lambda it: it.round().astype(int),
        lambda it: it.round(2).astype(np.float32),
        lambda it: it.map(lambda value: float(f"{value:.4g}")),
        lambda it: it * 1e-9,
        lambda it: with_some(it, 0.3, np.nan),
        lambda it: with_some(it, 0.003, 99_999_999),
        lambda it: pd.concat([it, amounts(*map("x{}".format, range(120)), seed=1)], axis=1),
    ],
    ids="exact few cents whole single digits tiny gaps typos wide".split(),
)
def test_a_sum_is_found_however_it_was_written_and_implies_its_orderings(written):
    assert found(written(claims())) == [CLAIM]


@pytest.mark.parametrize(
    ("formula", "decimals"),
    [
        ("3 * a + d - 2 * b", 9),
        ("a + b + c + d + e + f + g + h", 2),
        ("a + 1", 9),
        ("a * b", 2),
        ("a * b / c", 2),
        ("0.19 * a", 2),
        ("a / 60", 9),
        ("100 * a / b", 1),
        ("a / b", 2),
        ("max(a, b, c)", 9),
        ("min(a, 500)", 9),
    ],
)
def test_formulas(formula, decimals):
    table = amounts(*"abcdefgh").round(2)
    functions = {"max": lambda *it: np.max(it, axis=0), "min": np.minimum}
    table["final"] = np.round(eval(formula, functions | dict(table.items())), decimals)
    assert found(table) == [f"final == {formula}"]


def test_a_rare_part_is_not_left_out():
    table = claims()
    table["towing"] = np.where(np.arange(ROWS) % 70, 0, table.premium)
    assert found(table.assign(total=table.total + table.towing)) == [f"{CLAIM} + towing"]


def test_the_length_of_a_text_and_the_order_of_dates():
    random = np.random.default_rng(0)
    texts = [
        f"see you {'very ' * count}soon {at}" for at, count in enumerate(random.poisson(9, 200))
    ]
    opened = pd.Timestamp("2024") + pd.to_timedelta(random.integers(0, 300, 200), "D")
    closed = opened + pd.to_timedelta(random.integers(0, 30, 200), "D")
    table = pd.DataFrame(
        {"size": map(len, texts), "text": texts, "opened": opened, "closed": closed}
    )
    assert found(table) == ["size == len(text)", "opened <= closed"]


def test_an_ordering_that_follows_from_two_others_is_left_out():
    table = pd.DataFrame(np.sort(amounts(*"abc"), axis=1), columns=["low", "middle", "high"])
    assert sorted(found(table)) == ["low <= middle", "middle <= high"]


def test_rules_that_say_nothing_are_left_out():
    table = amounts("small", "x", "y").assign(large=lambda it: it.x.to_numpy()[::-1] + 1e6)
    table[["x", "y"]] *= np.random.default_rng(0).random((ROWS, 2)) < 0.005
    table["rare"] = (np.arange(ROWS) < 4).astype(int)
    table = table.assign(z=table.x + table.y, common=(np.arange(ROWS) < 300).astype(int))
    assert found(table) == []


@pytest.mark.parametrize("rows", [25, 100, 1000])
def test_chance_finds_nothing_among_many_columns(rows):
    random = np.random.default_rng(rows)
    counts = random.poisson(random.lognormal(-1, 1.5, 150), (rows, 150))
    assert found(np.tile(counts, (3, 1))) == []


def test_a_wide_sparse_table_gives_a_short_list():
    ones = sparse.random_array((300, 20), density=0.4, rng=0).astype(bool).astype(int)
    table = sparse.hstack([sparse.csr_array((300, 5000)), ones, ones, ones], format="csr")
    rules = found(table)
    assert 12 <= len(rules) <= 24
    assert re.fullmatch(r"`50\d\d` == `50\d\d`", rules[0])


def test_an_address_is_never_proposed_as_a_value():
    payer = np.random.default_rng(0).choice(["bob@example.org", "ann@example.org"], ROWS)
    table = amounts("a").assign(payer=payer, fee=lambda it: it.a * (payer == payer[0]))
    assert not any("@" in rule for rule in found(table.drop(columns="a")))


def test_a_share_is_100_percent_only_without_exception():
    table = claims(3000).round(2)
    table.loc[0, "total"] = 1
    (rule,) = find_rules(container_of(table), 0)
    assert rule.support == "99.9% of 3,000 rows"
    assert rule.as_relation().source == "abs(total - (injury + property + vehicle)) <= 0.01"


def test_each_proposal_and_all_together_make_a_valid_threat_file(tmp_path):
    table = amounts("a", "b", "c", "low").round(2)
    table["total"] = table.a + table.b
    table["d"], table["high"] = table.total - table.c, table.low + np.arange(ROWS) % 17 + 0.5
    table["kind"] = np.where(np.arange(ROWS) % 3, "it's # [x]", "other")
    table["fee"] = (np.arange(ROWS) % 6 == 1) * 1
    table.columns = ["or", 'b"\n[x]', "c`#", "1 low", "total \u202e", "d\\", "hi'gh", "kind", "fée"]
    table.assign(label=np.arange(ROWS) // 7 % 2).to_csv(tmp_path / "data.csv", index=False)
    job = Job(DataSource((tmp_path / "data.csv",)))
    lines = suggest_threat(job)[0].split("\n")
    proposals = [at for at, line in enumerate(lines) if "# holds in 100% of 600 rows" in line]
    assert len(proposals) >= 4
    samples = job.source.read(0).samples.head(2)
    for chosen in ([], *([at] for at in proposals), proposals):
        text = "\n".join(line[2:] if at in chosen else line for at, line in enumerate(lines))
        (tmp_path / "threat.toml").write_text(text, "utf-8")
        threat = ThreatModel.from_toml(tmp_path / "threat.toml")
        assert len(threat.relations or ()) + len(threat.derived or ()) == len(chosen)
        assert not evade(lambda it: np.zeros(len(it), bool), samples, threat).broken_already
