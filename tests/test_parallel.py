import json
import os
import socket
import time

import numpy as np
import pytest
from distributed import LocalCluster
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from stockade import InputError, ThreatModel, audit, evade, harden, poison, probe, workers
from stockade._util import parallel
from stockade.cli import main
from stockade.defenses import AdversarialFeatureSelector, RobustBoostingClassifier
from stockade.models.subspaces import SubspaceEnsemble

RANDOM = np.random.default_rng(0)
Y = np.arange(240) % 2
X = RANDOM.binomial(6, np.array([[0.2, 0.3, 0.6, 0.5], [0.6, 0.6, 0.3, 0.5]])[Y])
THREAT = ThreatModel("l1", step=1)


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        yield cluster.scheduler_address


def audits():
    outcomes = []
    for model, knowledge in (
        (RandomForestClassifier(10, random_state=0), "limited"),
        (SVC(), "perfect"),
        (KNeighborsClassifier(), "perfect"),
    ):
        options = {"budget": 6, "knowledge": knowledge, "surrogate_draws": 2, "effort": 0.1}
        result = audit(model.fit(X, Y), X, Y, THREAT, **options)
        for found in (result.evasions, (result.perfect or result).evasions):
            outcomes.append(
                [found.cost, found.lower_bound, found.samples, found.method, found.queries]
            )
    return outcomes


def selections():
    selectors = (
        AdversarialFeatureSelector(SVC(), 2, cv=2, method=it) for it in ("auto", "exhaustive")
    )
    return [it.fit(np.tile(X, 5)[:80], Y[:80]).path_.to_numpy() for it in selectors]


def hardening():
    hardened = harden(X, Y, SVC(), THREAT, budget=4, effort=0.1)
    return [hardened.trials, hardened.model.decision_function(X), hardened.after.evasions.cost]


def poisoning():
    return [vars(curve) for curve in poison(SVC(), X, Y, shares=[0.1, 0.2, 0.3]).values()]


def robust_training():
    threat = ThreatModel("l1", step=1, relations=["`0` <= `1` + 4"])
    model = RobustBoostingClassifier(threat, 2, n_estimators=10).fit(X, Y)
    found = evade(model, X[Y == 1], threat, reference=X)
    return [found.cost, found.lower_bound, found.samples]


@pytest.mark.parametrize("job", [audits, selections, hardening, poisoning, robust_training])
def test_one_core_many_and_a_cluster_agree(job, scheduler, eager_to_share):
    with workers(jobs=1):
        alone = job()
    for where in ({"jobs": 2}, {"scheduler": scheduler}, {}):
        with workers(**where):
            np.testing.assert_equal(job(), alone)
    assert eager_to_share
    assert all(task.answer.result() for task in eager_to_share)


def test_the_repeats_of_a_model_that_answers_at_random_agree(monkeypatch):
    sent, real = [], parallel._tasks
    monkeypatch.setattr(parallel, "_tasks", lambda *it: sent.append(len(it[2])) or real(*it))
    runs = []
    for jobs in (1, 2):
        model = SubspaceEnsemble(5, randomize=True, random_state=0).fit(X, Y)
        with workers(jobs):
            found = probe(X, Y, model, attackers="anchor", repeats=3)
        runs.append(found.models[0].outcomes[0].runs)
    assert runs[0] == runs[1]
    assert sent == [3]


def test_a_cluster_of_one_thread_does_the_work():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as one, workers(scheduler=one.scheduler_address):
        done = list(parallel.each(lambda base, it: (base + it, os.getpid()), 10, range(3)))
    assert [total for total, _ in done] == [10, 11, 12]
    assert os.getpid() not in {pid for _, pid in done}


def test_a_worker_of_several_threads_takes_one_task_at_a_time():
    def draws(_, seed):
        np.random.seed(seed)
        time.sleep(0.05)
        return np.random.randint(10**6)

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 3}
    with LocalCluster(n_workers=1, **options) as one, workers(scheduler=one.scheduler_address):
        drawn = list(parallel.each(draws, None, range(6)))
    assert drawn == [np.random.RandomState(seed).randint(10**6) for seed in range(6)]


def test_data_goes_to_each_worker_once(scheduler, tmp_path):
    class Counted:
        def __init__(self, log):
            self.log = log

        def __setstate__(self, state):
            with state["log"].open("a") as log:
                print(os.getpid(), file=log)

    for name, where in (("cores", {"jobs": 2}), ("cluster", {"scheduler": scheduler})):
        with workers(**where):
            shared = parallel.Shared(Counted(tmp_path / name))
            used = {
                pid
                for _ in range(3)
                for pid in parallel.each(lambda *_: os.getpid(), shared, range(8))
            }
        assert os.getpid() not in used
        assert sorted(map(int, (tmp_path / name).read_text().split())) == sorted(used)


def test_the_command_gives_one_result_anywhere(scheduler, capfd, monkeypatch):
    records, sent, real = [], [], parallel._tasks
    monkeypatch.setattr(parallel, "_tasks", lambda *it: sent.append(len(records)) or real(*it))
    for where in ([], ["--jobs", "2"], ["--scheduler", scheduler]):
        assert (
            main(
                [
                    "audit",
                    "--example",
                    "digits",
                    "--train",
                    "lr,forest",
                    "--limit",
                    "900",
                    "--json",
                    *where,
                ]
            )
            == 0
        )
        records.append(json.loads(capfd.readouterr().out))
    assert records[0] == records[1] == records[2]
    assert set(sent) == {1, 2}


def test_a_cluster_that_cannot_be_reached(monkeypatch):
    monkeypatch.setattr(parallel, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "nonsense://127.0.0.1"):
            with pytest.raises(InputError, match="cannot reach"), workers(scheduler=address):
                pass
