"""A threat file that is read can be written again, and applied to a table."""

import atheris
import pandas as pd
from runner import as_file, fuzz

with atheris.instrument_imports(include=["stockade.threat"]):
    from stockade.attacks.survey.survey import survey_steps
    from stockade.threat.declaration import word_price
    from stockade.threat.describe import summarise
    from stockade.threat.model import ThreatModel

FRAME = pd.DataFrame({"n": [1, 5], "c": ["de", "fr"], "d": pd.to_datetime(["2024", "2025"])})
VALUES = ["1", "-0.5", "true", "false", "inf", "nan", "9" * 400, '"up"', "2024-01-31", "12:00:00"]
VALUES += ["[]", "[[1]]", "[{}]", "{}", '[1, "a"]', "[2024-01-31]", "[inf]", "[" * 600]
KEYS = ["low", "high", "step", "cost", "direction", "values"]
RULES = ["relations", "one_hot", "derived", "derived.n", "actions", "actions.a"]
RULES += ["actions.a.changes", "actions.a.changes.n", "actions.a.changes.n = 1\nactions.a.cost"]
SEEDS = [
    ThreatModel.infer(FRAME).to_toml(),
    'norm = "l1"\n[default]\ndirection = "up"\nstep = 1\n[words]\nadd = 2\ndisguise = false\n',
    *(f"[columns.{name}]\n{key} = {it}\n" for name in FRAME for key in KEYS for it in VALUES),
    'relations = ["n <= 2 * old(n)"]\n[derived]\nn = "len(c)"\n',
    *(f"{key} = {it}\n" for key in RULES for it in [*VALUES, '"n"', '["n"]', '[["n", "c"]]']),
]


def read_and_apply(content: bytes) -> None:
    threat = ThreatModel.from_toml(as_file(content, "threat.toml"))
    written = threat.to_toml()
    assert ThreatModel.from_toml(as_file(written.encode(), "again.toml")).to_toml() == written
    word_price(threat, "add")
    summarise(survey_steps([], FRAME, threat)[1])


fuzz(read_and_apply, (seed.encode() for seed in SEEDS), [*KEYS, *VALUES[:6], "format", "\ufeff"])
