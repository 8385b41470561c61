"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Data, a model or an option that we cannot work with. The message names cause and cure."""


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
    """Stockade is installed from a clone. Double quotes suit every shell, Windows' too."""
    return InputError(f'{purpose} needs the {extra} extra; in a clone: pip install ".[{extra}]"')
