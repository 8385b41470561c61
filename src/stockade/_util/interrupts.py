"""Makes Ctrl-C stop a job, whatever the libraries under it do.

scikit-learn's networks catch `KeyboardInterrupt` and return half trained, and other code turns it
into an error of its own. So inside a job Ctrl-C is remembered, and travels as another exception.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any

_Handler = Callable[[int, FrameType | None], Any]


class _Interrupt(BaseException):
    """Ctrl-C on its way out of a job, past every `except KeyboardInterrupt`."""


@dataclass
class _State:
    """Where the main thread stands. No other thread is given signals."""

    is_in_job: bool = False
    is_interrupted: bool = False
    is_deferring: bool = False


_state = _State()


@contextmanager
def interruptible() -> Iterator[None]:
    """Mark a block or function as a job, which after Ctrl-C can only end in `KeyboardInterrupt`.

    A program that ignores the signal, or whose own handler raises nothing, is left to do so.
    """
    previous = signal.getsignal(signal.SIGINT) if _is_main_thread() else None
    if _state.is_in_job or not callable(previous):
        yield
        stop_if_interrupted()
        return
    try:
        _state.is_in_job = True
        signal.signal(signal.SIGINT, partial(_remember, previous))
        yield
    finally:
        was_interrupted = _state.is_interrupted
        try:
            signal.signal(signal.SIGINT, previous)
        finally:
            _state.is_in_job = _state.is_interrupted = False
        if was_interrupted:
            raise KeyboardInterrupt from None


def stop_if_interrupted() -> None:
    """Raise Ctrl-C again if something swallowed it. Code that cleans up after it may go on."""
    if _state.is_interrupted and not _state.is_deferring and _is_main_thread():
        error = sys.exception()
        while error and not isinstance(error, _Interrupt):
            error = error.__context__
        if error is None:
            raise _Interrupt


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C until the end of a short block that must not be left half done."""
    previous = signal.getsignal(signal.SIGINT) if _is_main_thread() else None
    if _state.is_deferring or previous is None:
        yield
        return
    caught: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    _state.is_deferring = True
    try:
        yield
    finally:
        _state.is_deferring = False
        signal.signal(signal.SIGINT, previous)
        if caught:
            signal.raise_signal(signal.SIGINT)


def is_deferring() -> bool:
    """Whether the main thread is in an `uninterrupted` block."""
    return _state.is_deferring


def _remember(previous: _Handler, number: int, frame: FrameType | None) -> None:
    try:
        previous(number, frame)
    except KeyboardInterrupt:
        _state.is_interrupted = True
        raise _Interrupt from None


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
