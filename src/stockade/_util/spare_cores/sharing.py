"""Does tasks here until they prove to be long, and from then on beside the workers."""

import multiprocessing
import os
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from stockade._util.spare_cores.packing import packed
from stockade._util.spare_cores.pool import CORE_LIMIT, Pool, Task

# A worker takes about two seconds to import its libraries, and a few milliseconds to get a task.
_SECONDS_FOR_A_WORKER = 3.0
_SECONDS_TO_SHARE = 0.25


class Data(Protocol):
    data: Any
    name: str

    @property
    def portable(self) -> bytes | None: ...


@dataclass
class _Experience:
    """What this process has learnt of its work. A job may be many short runs of tasks."""

    pool: Pool = field(default_factory=Pool)
    pace: dict[str, float] = field(default_factory=dict)
    seconds_to_share: float = 0.0
    warned: dict[Any, Any] = field(default_factory=dict)

    def workers_for(self, kind: str, tasks: int) -> int:
        """How many workers to use for so many more tasks."""
        ahead = self.pace.get(kind, 0.0) * tasks
        if tasks < 2 or ahead < _SECONDS_TO_SHARE or not _may_start_workers():
            return 0
        repaid = int((self.seconds_to_share + ahead) / _SECONDS_FOR_A_WORKER)
        return min(max(repaid, self.pool.size), tasks - 1, int(cpu_count()) - 1)

    @contextmanager
    def timing(self, kind: str, tasks: int) -> Iterator[None]:
        """Time one of so many tasks."""
        start = time.perf_counter()
        yield
        seconds = self.pace[kind] = time.perf_counter() - start
        if seconds * tasks >= _SECONDS_TO_SHARE:
            self.seconds_to_share += seconds


@cache
def _experience(process_id: int) -> _Experience:
    """Kept by process, since a fork must not talk to its parent's workers."""
    return _Experience()


def results(
    work: Callable[[Any, Any], Any], kind: str, shared: Data, items: list[Any]
) -> Iterator[Any]:
    """Yield `work(shared.data, item)` for every item, in order. One kind of work has one pace."""
    experience, may_share = _experience(os.getpid()), True

    def here(item: Any) -> Any:
        with experience.timing(kind, len(items)):
            return work(shared.data, item)

    for at, item in enumerate(items):
        if may_share and (workers := experience.workers_for(kind, len(items) - at)):
            if tasks := _tasks(work, shared, items[at:]):
                experience.pool.grow_to(workers)
                yield from _together(here, items[at:], tasks, experience)
                return
            may_share = False
        yield here(item)


def _may_start_workers() -> bool:
    """Not inside the user's own threads or processes, which already share out the cores."""
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and not multiprocessing.parent_process() and not hasattr(sys, "frozen")


def _tasks(work: Callable[[Any, Any], Any], shared: Data, items: list[Any]) -> list[Task]:
    """A task for each item, or none if any must stay here."""
    tasks = []
    for item in items:
        if not (shared.portable and (packed_work := packed((work, item)))):
            return []
        tasks.append(Task(shared.name, shared.portable, packed_work))
    return tasks


def _together(
    here: Callable[[Any], Any], items: list[Any], tasks: list[Task], experience: _Experience
) -> Iterator[Any]:
    """While the next result is not in, take over the first task that no worker has begun."""
    taken_over = (at for at, task in enumerate(tasks) if task.answer.cancel())
    done_here: dict[int, Any] = {}
    thread_pools = ThreadpoolController()
    try:
        experience.pool.put(tasks)
        for at, task in enumerate(tasks):
            while not task.answer.done() and (mine := next(taken_over, None)) is not None:
                with _one_core(thread_pools):
                    done_here[mine] = here(items[mine])
            if at in done_here:
                yield done_here.pop(at)
            elif answer := task.answer.result():
                result, raised = pickle.loads(answer)
                for text, category, file, line in raised:
                    warnings.warn_explicit(text, category, file, line, registry=experience.warned)
                yield result
            else:
                yield here(items[at])
    finally:
        for task in reversed(tasks):
            task.abandon()


@contextmanager
def _one_core(thread_pools: ThreadpoolController) -> Iterator[None]:
    """OpenMP's threads spin while they wait for one another, which is ruinous on busy cores."""
    before = os.environ.get(CORE_LIMIT)
    os.environ[CORE_LIMIT] = "1"
    try:
        with thread_pools.limit(limits=1):
            yield
    finally:
        if before is None:
            del os.environ[CORE_LIMIT]
        else:
            os.environ[CORE_LIMIT] = before
