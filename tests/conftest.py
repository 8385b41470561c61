import importlib
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from stockade.attacks.verifier import REFUTED, Verifier

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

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
