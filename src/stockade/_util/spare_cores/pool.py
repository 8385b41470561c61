"""Worker processes that take tasks from a queue, each through a thread of this process."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any

from stockade._util.spare_cores import worker

# joblib's limit is also where LightGBM gets its number of threads from.
CORE_LIMIT = "LOKY_MAX_CPU_COUNT"
_ONE_THREAD = dict.fromkeys([CORE_LIMIT, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
# Not multiprocessing, which runs the user's script again; nor joblib, whose workers import from the
# current folder, and whose tasks cannot be taken back.
_PROGRAM = ("-P", "-c", f"import {worker.__name__} as worker; worker.serve()")
_IDLE_SECONDS = 60


@dataclass
class Task:
    """Pickled work on named data. Whoever cancels `answer` first takes the task over."""

    name: str
    data: bytes
    work: bytes
    answer: Future[bytes | None] = field(default_factory=Future)
    process: subprocess.Popen[bytes] | None = None

    def abandon(self) -> None:
        if not self.answer.cancel() and not self.answer.done() and self.process:
            self.process.kill()


class Pool:
    """Workers start in the background, and end after a minute without work or with this process."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Task] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    @property
    def size(self) -> int:
        return sum(thread.is_alive() for thread in self._threads)

    def put(self, tasks: list[Task]) -> None:
        for task in tasks:
            self._tasks.put(task)

    def grow_to(self, size: int) -> None:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        for _ in range(size - len(self._threads)):
            self._threads.append(threading.Thread(target=self._keep_busy, daemon=True))
            self._threads[-1].start()

    def _keep_busy(self) -> None:
        with suppress(Empty, EOFError, OSError, pickle.UnpicklingError), _started() as process:
            while True:
                _do(self._tasks.get(timeout=_IDLE_SECONDS), process)


def _started() -> subprocess.Popen[bytes]:
    # A relative entry, such as a prompt's empty one, would stand for whatever folder we are in now.
    path = os.pathsep.join(filter(os.path.isabs, map(str, sys.path)))
    return subprocess.Popen(
        [sys.executable, *_PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": path},
    )


def _do(task: Task, process: subprocess.Popen[bytes]) -> None:
    """Answer a task, with None if the worker fails. It is claimed only once its data is loaded."""
    if not task.answer.cancelled() and not _ask(process, worker.holds, task.name):
        _ask(process, worker.keep, task.name, task.data)
    task.process, answer = process, None
    if task.answer.set_running_or_notify_cancel():
        try:
            answer = _ask(process, worker.run, task.name, task.work)
        finally:
            task.answer.set_result(answer)


def _ask(process: subprocess.Popen[bytes], function: Callable[..., Any], *arguments: Any) -> Any:
    assert process.stdin
    assert process.stdout
    pickle.dump((function, arguments), process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)
