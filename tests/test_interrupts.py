import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.neural_network import MLPClassifier

from stockade import audit, harden, poison
from stockade._util import parallel, progress
from stockade._util.atomic import write_together
from stockade._util.interrupts import interruptible
from stockade.defenses import AdversarialFeatureSelector, EvasionRetrainer, HiddenFeatureClassifier
from stockade.models.subspaces import SubspaceEnsemble
from tests.cli.conftest import run, table  # noqa: F401

Y = np.arange(60) % 2
X = np.random.default_rng(0).normal(Y[:, None], 0.5, (60, 4))
NETWORK = MLPClassifier(3, max_iter=2000, learning_rate_init=0.1, random_state=0).fit(X, Y)


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


@pytest.fixture(autouse=True)
def _heeded():
    """A shell makes its background jobs ignore Ctrl-C."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


@pytest.fixture
def steps(monkeypatch):
    """The training steps of all networks. Ctrl-C comes at the second."""
    step, taken = MLPClassifier._backprop, []

    def counted(*arguments):
        taken.append(1)
        if len(taken) == 2:
            press_ctrl_c()
        return step(*arguments)

    monkeypatch.setattr(MLPClassifier, "_backprop", counted)
    return taken


def test_the_command_stops_in_a_networks_training(run, table, steps):  # noqa: F811
    done = run("audit", "data.csv", "--train", "mlp", "--out", "out")
    assert (done.status, done.out, len(steps)) == (130, "", 2)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "job",
    [
        lambda: HiddenFeatureClassifier(MLPClassifier()).fit(X, Y),
        lambda: harden(X, Y, MLPClassifier()),
        lambda: poison(MLPClassifier(), X, Y),
        lambda: audit(NETWORK, X, Y, knowledge="limited"),
        lambda: EvasionRetrainer(MLPClassifier()).fit(X, Y),
        lambda: SubspaceEnsemble(estimator=MLPClassifier()).fit(X, Y),
        lambda: AdversarialFeatureSelector(MLPClassifier(), 2).fit(X, Y),
        lambda: list(parallel.each(lambda data, _: MLPClassifier().fit(*data), (X, Y), [1, 2])),
    ],
)
def test_python_gets_a_keyboard_interrupt_and_no_half_trained_model(job, steps):
    with pytest.raises(KeyboardInterrupt):
        job()
    assert len(steps) == 2


def test_an_interrupt_in_a_worker_alone_stops_the_job():
    get_reusable_executor().shutdown()  # Earlier workers may ignore the signal.

    def swallow(*_):
        with suppress(BaseException):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), parallel.workers(jobs=2):
        list(parallel.each(swallow, None, [1, 2]))


@pytest.mark.parametrize("then", ["return", "fail", "advance", "write"])
def test_a_swallowed_interrupt_comes_back(tmp_path, then):
    @interruptible()
    def job():
        with progress.task("Working") as advance:
            with suppress(BaseException):
                press_ctrl_c()
            if then == "fail":
                raise ValueError
            if then == "advance":
                advance(1)
                (tmp_path / "went on").touch()
            if then == "write":
                write_together(tmp_path, {"result": ""})

    with pytest.raises(KeyboardInterrupt):
        job()
    assert not list(tmp_path.iterdir())
    with interruptible():
        write_together(tmp_path, {"next job": ""})


def test_files_that_are_being_written_arrive_together(tmp_path, monkeypatch):
    replace = Path.replace
    monkeypatch.setattr(Path, "replace", lambda *paths: (replace(*paths), press_ctrl_c()))
    with pytest.raises(KeyboardInterrupt):
        write_together(tmp_path, {"a": "1", "b": "2"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "1", "b": "2"}


def test_a_programs_own_handler_decides():
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(1))
    with interruptible():
        press_ctrl_c()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert heard == [1]


def test_the_command_ends_in_native_code_that_would_run_for_hours():
    script = """
import hashlib, os, signal, threading
from stockade.cli import app, watchdog
watchdog._SECONDS_TO_STOP = 0.1
def stuck(options: object):
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1, 1024)
app._COMMANDS = [stuck]
app.main(["stuck"])
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 130
