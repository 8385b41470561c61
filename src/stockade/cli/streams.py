"""Standard output and standard error: results on one; progress and complaints on the other."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import TextIO

import typer

from stockade._util import progress
from stockade._util.errors import InputError
from stockade._util.formatting import printable
from stockade._util.interrupts import stop_if_interrupted

_STDOUT, _STDERR = 1, 2


def is_debugging() -> bool:
    return bool(os.environ.get("STOCKADE_DEBUG"))


def one_line(text: str) -> str:
    return printable(" ".join(text.splitlines()))


def show(result: str | bytes) -> None:
    """Print a result. A reader who has left, as `head` does, is no error."""
    stop_if_interrupted()
    if isinstance(result, str):
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        result = result.encode(encoding, "backslashreplace").decode(encoding)
    try:
        typer.echo(result, nl=False)
    except OSError as error:
        # Python flushes again on exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {error.strerror}") from error


def complain(message: str, stream: TextIO | None = None) -> None:
    """Print one line, by default on standard error."""
    with suppress(OSError):
        typer.echo(one_line(message), stream, err=True)


@contextmanager
def working(
    jobs: int | None = None, scheduler: str | None = None
) -> Iterator[Callable[[str], None]]:
    """Silence the libraries, and show progress on standard error: as bars, or as lines in a log.

    All that is told to the function yielded goes there too.
    """
    from stockade._util.parallel import workers

    with nullcontext(complain) if is_debugging() else _quietly() as tell, workers(jobs, scheduler):
        yield tell


@contextmanager
def _quietly() -> Iterator[Callable[[str], None]]:
    with _diverted(_STDOUT), _diverted(_STDERR) as stderr, warnings.catch_warnings(action="ignore"):
        tell = partial(complain, stream=stderr)
        with progress.bars(stderr) if stderr.isatty() else progress.lines(tell):
            yield tell


@contextmanager
def _diverted(descriptor: int) -> Iterator[TextIO]:
    """Discard what is written to a stream, and yield the only way to the real one.

    Native code and worker processes write to the descriptor, past anything set in Python.
    """
    redirect = redirect_stdout if descriptor == _STDOUT else redirect_stderr
    with (
        Path(os.devnull).open("w", errors="replace") as nowhere,
        os.fdopen(os.dup(descriptor), "w", errors="replace") as real,
        redirect(nowhere),
    ):
        os.dup2(nowhere.fileno(), descriptor)
        try:
            yield real
        finally:
            os.dup2(real.fileno(), descriptor)
