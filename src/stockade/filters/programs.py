"""Runs a filter's program, with no shell."""

import os
import subprocess
from collections.abc import Sequence

from stockade._util.errors import InputError
from stockade._util.formatting import printable

Finished = subprocess.CompletedProcess[bytes]


def run(arguments: Sequence[str], stdin: bytes, timeout: float) -> Finished:
    """Run a program to its end. One that is missing or too slow is an `InputError`."""
    try:
        return subprocess.run(arguments, input=stdin, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise InputError(
            f"{arguments[0]} gave no answer in {timeout:g} seconds; check that the filter works"
        ) from None
    except OSError as error:
        raise InputError(
            f"cannot run {arguments[0]}: {error.strerror}; install it, or put it on the PATH"
        ) from error


def account_name() -> str | None:
    """The account that filters run under, if it has a name. They do not go by USER or HOME."""
    import pwd

    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return None


def failure_of(finished: Finished) -> str:
    """A program's exit status and the start of what it printed, for an error message."""
    said = " ".join((finished.stderr or finished.stdout).decode(errors="replace").split())
    return f"exit status {finished.returncode}" + (f": {printable(said[:200])}" if said else "")
