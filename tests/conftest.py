import importlib
import os
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from stockade._util.spare_cores import sharing
from stockade.attacks.verifier import REFUTED, Verifier

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# No test may depend on how long it takes: a slow one would start workers, and log its progress.
os.environ |= {"LOKY_MAX_CPU_COUNT": "1", "STOCKADE_PROGRESS_SECONDS": "never"}

UNHURRIED = {"deadline": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=150, derandomize=True, database=None, **UNHURRIED)
settings.register_profile("long", max_examples=10_000, print_blob=True, **UNHURRIED)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def refutations(monkeypatch):
    """A refuted bound is a false proof, and fails any test that does not clear this list."""
    doubts, void = [], Verifier.void

    def noting(verifier, doubt):
        doubts.extend([doubt] if doubt == REFUTED else [])
        void(verifier, doubt)

    monkeypatch.setattr(Verifier, "void", noting)
    yield doubts
    assert not doubts, "a bound was refuted"


@pytest.fixture
def views_alone(monkeypatch):
    """Without the bounds for any model, which would hide a lost proof of a small problem."""
    monkeypatch.setattr("stockade.attacks.cheapest.bound_any_model", lambda *_: None)


@pytest.fixture(autouse=True)
def solvers_are_tested_alone(request):
    if request.path.parent.name in {"attacks", "detectors", "generated"}:
        request.getfixturevalue("views_alone")


def booster_library(name):
    try:
        return importlib.import_module(name)
    except (ImportError, OSError, ValueError) as error:
        pytest.skip(f"{name} cannot be loaded; it needs the OpenMP runtime: {error}")


@pytest.fixture(scope="session")
def lightgbm():
    return booster_library("lightgbm")


@pytest.fixture(scope="session")
def xgboost():
    return booster_library("xgboost")


@pytest.fixture
def eager_to_share(monkeypatch):
    """A spare core, whose worker does the first of any tasks. Returns the tasks that it got."""
    given, put = [], sharing.Pool.put

    def put_and_wait(pool, tasks):
        put(pool, tasks)
        given.append(tasks[0])
        while pool.size and not (tasks[0].answer.running() or tasks[0].answer.done()):
            time.sleep(0.005)

    monkeypatch.setattr(sharing, "cpu_count", lambda: 2)
    monkeypatch.setattr(sharing, "_SECONDS_TO_SHARE", 0)
    monkeypatch.setattr(sharing._experience(os.getpid()), "seconds_to_share", 100)
    monkeypatch.setattr(sharing.Pool, "put", put_and_wait)
    return given
