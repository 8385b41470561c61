"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Data, a model or an option that Stockade cannot work with. It is a `ValueError`.

    The message names the cause and the cure. The command prints it, and exits with status 2.

    Examples
    --------
    >>> import stockade
    >>> stockade.ThreatModel(norm="l3")
    Traceback (most recent call last):
    stockade.InputError: norm must be one of l0, l1, l2, not 'l3'
    """

    # Tracebacks and pickles give the public name.
    __module__ = "stockade"


# doctest passes over a class that claims another module.
__test__ = {"InputError": InputError}


@contextmanager
def failing_as(failure: str, kind: type[InputError] = InputError) -> Iterator[None]:
    """Turn whatever a user's model raises into one line that starts with `failure`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise kind(f"{failure}: {type(error).__name__}: {reason}") from error


def missing_extra(purpose: str, extra: str) -> InputError:
    """The error for an extra that is not installed. Double quotes suit every shell."""
    return InputError(f'{purpose} needs the {extra} extra; in a clone: pip install ".[{extra}]"')
