"""An expression that is read can be written again, tied to a table and worked out."""

import atheris
import numpy as np
import pandas as pd
from runner import as_file, fuzz

with atheris.instrument_imports(include=["stockade.threat"]):
    from stockade._util.errors import InputError
    from stockade.attacks.survey.survey import survey_steps
    from stockade.threat.edits import Change, Edits
    from stockade.threat.model import ThreatModel

FRAME = pd.DataFrame(
    {
        "n": [1, 5, 0],
        "x`é y": [0.5, np.nan, -1e300],
        "c": ["de", "fr", None],
        "mixed": pd.Categorical([1, 2.5, "a"]),
        "d": pd.to_datetime(["2024", "2025", None]),
        "text": ["cheap pills for you", "see you at the meeting", None],
        "total": [1.5, 2, 3],
    }
)
SEEDS = [
    "n + 2 * `x``é y` - -1e3 <= old(n) / 0",
    "c == 'de' or not c in [\"fr\", 'gb'] AND 0 < n < 5",
    "min(n, 3, abs(d - old(d))) != max(log(n), len(text), len(old(c)))",
    "mixed == c or mixed > 1 or mixed not in (1, 'a') or True",
    "`0` * (n > 1) + len(text)",
    "old(total) + 1",
    "1 < 2",
]
WORDS = [*FRAME, *"and or not in is if else for lambda await yield None ... ** // % := 1j".split()]
WORDS += ["min(", "len(", "old(", "log(", "==", "<=", "`", "1e999", "0x1f", "1_0", "\u00b2", "f'"]
EDITS = Edits.of([0, 1, 2], [[Change(0, 2.0)], [Change(2, 0.0)], [Change(1, np.nan)]])


def apply(**rules: object) -> None:
    try:
        threat = ThreatModel(**rules)
        _, space = survey_steps([], FRAME, threat)
    except InputError:
        return
    assert ThreatModel.from_toml(as_file(threat.to_toml().encode(), "threat.toml")) == threat
    space.costs(EDITS)
    space.samples(EDITS)
    space.rules.broken_already(EDITS.rows)


def as_relation_and_formula(content: bytes) -> None:
    source = content.decode(errors="replace")
    apply(relations=[source])
    apply(derived={"total": source})


fuzz(as_relation_and_formula, (seed.encode() for seed in SEEDS), WORDS)
