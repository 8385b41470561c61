"""Spreads work over the spare cores, a given number of processes, or a Dask cluster.

Callers cut their work into the same tasks however many workers there are, and each task uses one
BLAS thread. So results do not depend on where they ran.
"""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import starmap
from typing import Any, Generic, TypeVar

import cloudpickle
import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from sklearn import config_context, get_config

from stockade._util import progress
from stockade._util.arrays import one_thread
from stockade._util.errors import InputError, missing_extra
from stockade._util.interrupts import interruptible
from stockade._util.spare_cores import packing, sharing, worker

Data = TypeVar("Data")
Result = TypeVar("Result")

_SECONDS_TO_CONNECT = 10
# A Dask worker may have several threads, but liblinear and libsvm have one random generator for the
# whole process, and the tasks of a worker share their data.
_one_task_at_a_time = threading.Lock()


@dataclass(frozen=True)
class _Workers:
    jobs: int | None = None
    client: Any = None


_UNCHOSEN = _Workers()
_workers = ContextVar("workers", default=_UNCHOSEN)


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run Stockade's work inside this block on so many processes, or on a Dask cluster.

    Outside such a block, a job starts in this process and takes in the other cores once it proves
    to be long. Results for a seed are the same wherever the work runs.

    Parameters
    ----------
    jobs : int, optional
        The number of processes; -1 uses every core. With neither argument, an enclosing block
        still holds.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers have the same version of Stockade. It takes
        the place of `jobs`, and needs the `dask` extra.

    Returns
    -------
    context manager
        For a `with` statement. Leaving it closes any connection to the cluster.

    Examples
    --------
    >>> import stockade
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[1, 1], [1, 1], [0, 0], [0, 0], [0, 1]], [1, 1, 0, 0, 0]
    >>> with stockade.workers(jobs=2):
    ...     result = stockade.audit(LogisticRegression().fit(X, y), X, y)
    >>> result.median_cost
    1.0
    """
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"--jobs (jobs, n_jobs) must be 1 or more, or -1, not {jobs}")
    with _connected(scheduler) if scheduler else nullcontext() as client:
        chosen = _Workers(-1, client) if client else _Workers(jobs) if jobs else _workers.get()
        with progress.set_to(_workers, chosen):
            yield


class Shared(Generic[Data]):
    """Data for many tasks, even in several calls of `each`. It goes to each worker once."""

    def __init__(self, data: Data) -> None:
        self.data, self.name = data, uuid.uuid4().hex

    @cached_property
    def packed(self) -> Any:
        """The pickled data: an array, which joblib maps into its processes, or a Dask future."""
        packed, client = (
            np.frombuffer(cloudpickle.dumps(self.data), np.uint8),
            _workers.get().client,
        )
        return client.scatter(packed, broadcast=True, hash=False) if client else packed

    @cached_property
    def portable(self) -> bytes | None:
        """The pickled data, if it may go to workers that the user did not ask for."""
        return packing.packed(self.data)


def each(
    work: Callable[[Data, Any], Result], data: Data | Shared[Data], items: Iterable[Any]
) -> Iterator[Result]:
    """Yield `work(data, item)` for every item, in order, from the current `workers`.

    Inside a task no progress is shown, and no work is spread further.
    """
    shared, items = data if isinstance(data, Shared) else Shared(data), list(items)
    chosen, run = _workers.get(), _Run(work, get_config())
    if len(items) < 2 or (chosen.jobs and not chosen.client and effective_n_jobs(chosen.jobs) == 1):
        yield from (run(shared.data, item) for item in items)
    elif chosen.client:
        yield from _on_cluster(chosen.client, _tasks(run, shared, items))
    elif chosen.jobs:
        calls = starmap(delayed(_in_worker), _tasks(run, shared, items))
        yield from Parallel(chosen.jobs, return_as="generator")(calls)
    else:
        yield from sharing.results(run, getattr(work, "__qualname__", ""), shared, items)


@dataclass(frozen=True)
class _Run:
    """Work as every process does it: on one core, under the caller's scikit-learn settings."""

    work: Callable[[Any, Any], Any]
    settings: dict[str, Any]

    def __call__(self, data: Any, item: Any) -> Any:
        with (
            interruptible(),
            workers(jobs=1),
            progress.shown_by(None),
            one_thread(),
            config_context(**self.settings),
        ):
            return self.work(data, item)


def _tasks(run: _Run, shared: Shared[Any], items: list[Any]) -> list[Any]:
    """The arguments of `_in_worker` for each item."""
    return [(run, shared.name, shared.packed, item) for item in items]


def _on_cluster(client: Any, tasks: list[Any]) -> Iterator[Any]:
    """Not through joblib, which gives no result before the last, and skips a cluster of one."""
    futures = [
        client.submit(partial(_in_worker, run, name, item=item), packed, pure=False)
        for run, name, packed, item in tasks
    ]
    return (future.result() for future in futures)


def _in_worker(run: _Run, name: str, packed: Any, item: Any) -> Any:
    # An estimator's own joblib calls would otherwise start workers inside this one.
    with _one_task_at_a_time, parallel_config(backend="threading", n_jobs=1):
        return run(worker.unpacked(name, packed), item)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("a cluster", "dask") from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except TimeoutError:
            raise InputError(
                f"the Dask scheduler at {address} has no workers; start some"
            ) from None
        yield client
