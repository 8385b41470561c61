"""Long jobs take in the other cores unasked, and must be none the worse for it."""

import operator
import os
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import psutil
import pytest
from sklearn import config_context, get_config

from stockade._util import parallel
from stockade._util.spare_cores import packing, sharing


def called(*functions):
    """The result of each, as a task. Functions of this module would stay in this process."""
    return parallel.each(operator.call, operator.call, functions)


def test_a_worker_and_this_process_share_the_tasks(eager_to_share):
    first, *_ = called(os.getpid, os.getpid)
    assert first != os.getpid()
    assert list(parallel.each(operator.add, 10, range(50))) == list(range(10, 60))


def test_quick_work_starts_no_worker(monkeypatch):
    monkeypatch.setattr(sharing, "cpu_count", lambda: 8)
    experience = sharing._Experience(pace={"quick": 0.01, "short": 0.3, "long": 2})
    assert [experience.workers_for(kind, 4) for kind in ("new", "quick", "short")] == [0, 0, 0]
    assert [experience.workers_for("long", tasks) for tasks in (1, 2, 5, 100)] == [0, 1, 3, 7]
    experience.seconds_to_share = 2
    assert [experience.workers_for(kind, 4) for kind in ("quick", "short")] == [0, 1]


class OwnCode:
    pass


@pytest.mark.parametrize("data", [OwnCode(), [lambda: 0], threading.Lock(), np.zeros(2000)])
def test_own_code_and_large_data_stay_here(eager_to_share, monkeypatch, data):
    monkeypatch.setattr(packing, "_MOST_BYTES", 10_000)
    assert list(parallel.each(operator.is_, data, [data, data])) == [True, True]
    assert not eager_to_share


def test_work_in_the_users_own_threads_stays_there(eager_to_share):
    with ThreadPoolExecutor(1) as thread:
        assert set(thread.submit(list, called(os.getpid, os.getpid)).result()) == {os.getpid()}


def test_settings_go_to_the_worker_and_warnings_come_back(eager_to_share):
    with config_context(transform_output="pandas"):
        assert {it["transform_output"] for it in called(get_config, get_config)} == {"pandas"}
    with pytest.warns(FutureWarning, match="from afar"):
        list(called(partial(warnings.warn, "from afar", FutureWarning), int))


def test_what_a_worker_fails_at_is_done_here(eager_to_share):
    only_here = partial(eval, f"1 / (__import__('os').getpid() == {os.getpid()})")
    assert list(called(only_here, int)) == [1, 0]
    assert eager_to_share[0].answer.result() is None
    with pytest.raises(ZeroDivisionError):
        list(called(partial(divmod, 1, 0), int))


def test_an_error_here_ends_the_workers_task(eager_to_share):
    with pytest.raises(ZeroDivisionError):
        list(called(partial(time.sleep, 600), partial(divmod, 1, 0)))
    assert eager_to_share[0].answer.result(timeout=60) is None


SCRIPT = """
import operator, os, sys, time
from functools import partial
from stockade._util import parallel
from stockade._util.spare_cores import sharing
sharing.cpu_count = lambda: 2
sys.path.insert(0, "")  # As at a prompt.
pause = partial(time.sleep, 0.1)
for result in parallel.each(operator.call, operator.call, [pause, pause, os.getpid, pause] * 500):
    if result not in (None, os.getpid()):
        print(result, flush=True)
        os._exit(0)
"""


def test_a_worker_imports_nothing_from_the_current_folder_and_ends_with_its_parent(tmp_path):
    (tmp_path / "pickle.py").write_text("open('imported', 'w')")
    printed = subprocess.check_output([sys.executable, "-P", "-c", SCRIPT], cwd=tmp_path)
    assert not (tmp_path / "imported").exists()
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(int(printed)).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)
