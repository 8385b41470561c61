import logging
import re

import pytest
from sklearn.linear_model import LogisticRegression

from stockade import InputError, evade
from stockade._util import progress
from stockade.cli import main


@pytest.fixture
def every_step(monkeypatch):
    monkeypatch.setenv("STOCKADE_PROGRESS_SECONDS", "0")


def test_a_log_gets_a_line_every_ten_seconds(monkeypatch):
    monkeypatch.delenv("STOCKADE_PROGRESS_SECONDS")
    now, written = [0], []
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.lines(written.append), progress.task("Trying") as outer:
        with progress.task("Attacking", 6000) as inner:
            for now[0] in range(4, 25, 4):
                inner(1000)
        now[0] = 3700
        outer(2)
    assert written == [
        "[0:00:12] Trying: Attacking, 3,000 of 6,000",
        "[0:00:24] Trying: Attacking, 6,000 of 6,000",
        "[1:01:40] Trying, 2 so far",
    ]


def test_the_command_logs_to_standard_error(every_step, capfd):
    assert main(["audit", "--example", "digits", "--train", "lr", "--limit", "200", "--json"]) == 0
    out, err = capfd.readouterr()
    assert out.startswith("{")
    assert re.search(r"^\[0:\d\d:\d\d\] Finding evasions, (\d+) of \1$", err, re.MULTILINE)


def test_python_logs_to_its_logger(every_step, caplog, capfd):
    X, y = [[1, 1], [1, 1], [0, 0], [0, 0]], [1, 1, 0, 0]
    with caplog.at_level(logging.INFO, "stockade"):
        evade(LogisticRegression().fit(X, y), X[:2], reference=X)
    assert caplog.messages[-1].endswith("Finding evasions, 2 of 2")
    assert capfd.readouterr() == ("", "")


def test_a_bad_interval_is_named(monkeypatch):
    monkeypatch.setenv("STOCKADE_PROGRESS_SECONDS", "often")
    with pytest.raises(InputError, match="STOCKADE_PROGRESS_SECONDS must be a number"):
        progress.Log(print)
