"""Reads and writes monitors' state files, so that no monitor erases what another has found."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from stockade._util.atomic import write_one
from stockade._util.errors import InputError
from stockade.monitoring.state import MonitorState

_Where = str | os.PathLike[str]

# Long enough for another monitor to finish one save.
_SECONDS_TO_WAIT = 2


class StateFiles:
    """What one monitor last read from each file or wrote to it."""

    def __init__(self) -> None:
        self._digests: dict[Path, bytes] = {}

    def adopt(self, path: _Where, state: MonitorState) -> None:
        """Note that the monitor goes on from this state of the file."""
        self._digests[_real(path)] = _digest(state)

    def write(self, path: _Where, state: MonitorState) -> None:
        with locked(path):
            if _real(path).is_file() and _real(path).stat().st_size:
                self._check_replaceable(path, state)
            write_one(path, state.to_json())
            self.adopt(path, state)

    def _check_replaceable(self, path: _Where, state: MonitorState) -> None:
        stored, known = read_state(path), self._digests.get(_real(path))
        if known is not None and known != _digest(stored):
            raise InputError(
                f"another monitor has written {path} since this one did or resumed it; "
                "save to another file, and give each monitor its own"
            )
        if known is None and stored.alarm_at is not None and _digest(stored) != _digest(state):
            raise InputError(
                f"{path} holds an alarm that saving would erase; "
                "resume from it, delete it, or save to another file"
            )


def read_state(path: _Where) -> MonitorState:
    try:
        return MonitorState.from_json(Path(path).read_bytes(), path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


@contextmanager
def locked(path: _Where) -> Iterator[None]:
    """Keep other processes and threads from saving to a state file. Blocks may nest.

    The lock is the operating system's, so it ends with its process, however that ends.
    """
    real = _real(path)
    with ExitStack() as stack:
        try:
            lock = FileLock(real.parent / f".{real.name}.lock", is_singleton=True)
            stack.enter_context(lock.acquire(_SECONDS_TO_WAIT))
        except Timeout:
            raise InputError(
                f"another monitor is using {path}; wait for it to end, or give each its own file"
            ) from None
        except OSError as error:
            raise InputError(f"cannot write to {real.parent}: {error.strerror}") from error
        yield


def _real(path: _Where) -> Path:
    return Path(os.path.realpath(path))


def _digest(state: MonitorState) -> bytes:
    return sha256(state.to_json()).digest()
