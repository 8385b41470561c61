"""A monitor resumes from a state file and goes on watching, or refuses the file."""

import atheris
import numpy as np
from runner import FOLDER, as_file, fuzz
from sklearn.linear_model import LogisticRegression

with atheris.instrument_imports(include=["stockade.monitoring"]):
    from stockade import Monitor

RANDOM = np.random.default_rng(0)
Y = np.arange(400) % 2
X = RANDOM.normal(2 * Y[:, None], 1, (400, 4))
MONITOR = Monitor(LogisticRegression().fit(X, Y), X)
WORDS = ["null", "true", "NaN", "1e999", "-1", "[]", "{}", '""', "[[1]]", "9" * 30, "0.5"]


def saved(name: str) -> bytes:
    (FOLDER / name).unlink(missing_ok=True)
    MONITOR.save(FOLDER / name)
    return (FOLDER / name).read_bytes()


def seeds() -> list[bytes]:
    fresh = saved("fresh.json")
    MONITOR.update(RANDOM.normal(0.9, 0.01, (200, 4)))
    return [fresh, saved("alarmed.json")]


def resume(content: bytes) -> None:
    MONITOR.resume(as_file(content, "state.json"))
    MONITOR.update(X[:5])
    MONITOR.state.to_json()


fuzz(resume, seeds(), WORDS)
