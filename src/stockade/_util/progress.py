"""Lets long jobs report progress without knowing who shows it, if anyone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, TextIO

from stockade._util.interrupts import stop_if_interrupted

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)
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
    display = _display.get()
    with display(description, total) if display else nullcontext(lambda _: None) as show:

        def advance(amount: int) -> None:
            stop_if_interrupted()
            show(amount)

        yield advance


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
