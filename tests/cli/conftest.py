import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from stockade.cli import main


@dataclass(frozen=True)
class Run:
    status: int
    out: str
    err: str

    @property
    def record(self):
        assert self.status in (0, 1), self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def assert_refused(self, reason):
        assert (self.status, self.out) == (2, "")
        assert self.err.count("\n") == 1
        assert reason in self.err
        assert "unexpected" not in self.err


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return Run(status, *capfd.readouterr())

    return run


@pytest.fixture
def table(tmp_path):
    """Saved as data.csv. Spam has many links, or comes from one country."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"m{number}" for number in range(120)],
            "links": random.integers(0, 10, 120),
            "account age": random.integers(0, 50, 120),
            "country": random.choice(["de", "fr", "ös"], 120),
        }
    )
    frame["label"] = np.where((frame.links > 6) | (frame.country == "fr"), "spam", "ham")
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame
