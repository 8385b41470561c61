"""Lets long jobs report progress without knowing who shows it, if anyone."""

import logging
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, TextIO

from stockade._util.errors import InputError
from stockade._util.interrupts import stop_if_interrupted

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_SECONDS_BETWEEN_LINES = "STOCKADE_PROGRESS_SECONDS"

_display: ContextVar[Display | None] = ContextVar("display")
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def announce(news: str) -> None:
    """Say what the user should know before a long wait, by default on standard error."""
    (_listener.get() or partial(print, file=sys.stderr))(news)


def announced_to(listener: Callable[[str], None]) -> AbstractContextManager[None]:
    """Send what is announced inside this block to `listener`."""
    return set_to(_listener, listener)


def shown_by(display: Display | None) -> AbstractContextManager[None]:
    """Send the tasks opened inside this block to `display`, or nowhere."""
    return set_to(_display, display)


@contextmanager
def set_to(variable: ContextVar[Any], value: object) -> Iterator[None]:
    """Give a context variable this value inside the block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Advance]:
    """Open a task. Call what it yields with each amount of work done.

    Every long loop comes by here, so this is also where a swallowed Ctrl-C is raised again.
    """
    stop_if_interrupted()
    display = _display.get(_to_logger)
    with display(description, total) if display else nullcontext(lambda _: None) as show:

        def advance(amount: int) -> None:
            stop_if_interrupted()
            show(amount)

        yield advance


@contextmanager
def _to_logger(description: str, total: int | None) -> Iterator[Advance]:
    """Unless a display is chosen, the outermost task starts a log for all those inside it."""
    log = Log(logging.getLogger("stockade").info)
    with shown_by(log), log(description, total) as advance:
        yield advance


@dataclass(eq=False)
class _Count:
    description: str
    total: int | None
    done: int = 0

    def __str__(self) -> str:
        if self.total:
            return f"{self.description}, {self.done:,} of {self.total:,}"
        return f"{self.description}, {self.done:,} so far" if self.done else self.description


class Log:
    """A display for files: a line every few seconds, so that a quick job writes none."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write, self._interval = write, _seconds_between_lines()
        self._start = self._last = time.monotonic()
        self._open: list[_Count] = []

    @contextmanager
    def __call__(self, description: str, total: int | None) -> Iterator[Advance]:
        self._open.append(count := _Count(description, total))
        try:
            self._advance(count, 0)
            yield partial(self._advance, count)
        finally:
            self._open.remove(count)

    def _advance(self, count: _Count, amount: int) -> None:
        count.done += amount
        if (now := time.monotonic()) - self._last >= self._interval:
            self._last, elapsed = now, timedelta(seconds=int(now - self._start))
            self._write(f"[{elapsed}] {': '.join(map(str, self._open))}")


def _seconds_between_lines() -> float:
    given = os.environ.get(_SECONDS_BETWEEN_LINES) or "10"
    try:
        return math.inf if given == "never" else float(given)
    except ValueError:
        raise InputError(
            f"{_SECONDS_BETWEEN_LINES} must be a number or 'never', not {given!r}"
        ) from None


@contextmanager
def lines(write: Callable[[str], None]) -> Iterator[None]:
    """Write the tasks opened inside this block, and the announcements, as lines of a log."""
    with shown_by(Log(write)), announced_to(write):
        yield


@contextmanager
def bars(terminal: TextIO | None = None) -> Iterator[None]:
    """Show the tasks opened inside this block, by default on standard error."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    shown = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(file=terminal, stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )

    @contextmanager
    def bar(description: str, total: int | None) -> Iterator[Advance]:
        task = shown.add_task(description, total=total)
        try:
            yield partial(shown.advance, task)
        finally:
            shown.remove_task(task)

    above_bars = partial(shown.console.print, markup=False, highlight=False)
    with shown, shown_by(bar), announced_to(above_bars):
        yield
