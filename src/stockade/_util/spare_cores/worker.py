"""The program of a worker. It answers each pickled request on its input with one on its output."""

import os
import pickle
import sys
import threading
import warnings
from collections import OrderedDict
from queue import SimpleQueue
from typing import Any

_MOST_KEPT = 3
_kept: OrderedDict[str, Any] = OrderedDict()


def holds(name: str) -> bool:
    return name in _kept


def unpacked(name: str, packed: Any) -> Any:
    """Shared data, which is unpickled once and then kept for the next tasks."""
    if (data := _kept.get(name)) is None:
        data = _kept[name] = pickle.loads(packed)
        while len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return data


def keep(name: str, packed: bytes) -> None:
    unpacked(name, packed)


def run(name: str, task: bytes) -> bytes:
    """Do a task on kept data. Returns its pickled result, with the warnings that it raised."""
    import cloudpickle

    work, item = pickle.loads(task)
    with warnings.catch_warnings(record=True, action="default") as caught:
        result = work(_kept[name], item)
    raised = [(str(it.message), it.category, it.filename, it.lineno) for it in caught]
    return bytes(cloudpickle.dumps((result, raised)))


def serve() -> None:
    """Answer until the input ends. An error ends the process."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries print.
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    try:
        while True:
            function, arguments = requests.get()
            pickle.dump(function(*arguments), answers)
            answers.flush()
    finally:
        os._exit(1)  # An orderly exit would abort on the input, which the thread holds.


def _listen(requests: SimpleQueue[Any]) -> None:
    """Read in a thread, so that the worker ends with its parent even in the middle of a task."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)
