"""The base class of mail filters: scoring in batches, and forecasts of how long it takes."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from stockade._util import progress
from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError
from stockade._util.formatting import printable
from stockade.mail.parsing import mail_text

# A score, and whether the filter itself calls the message spam.
Answer = tuple[float, bool]

_LONG_SECONDS = 10
# spamd has five children by default, and the user's real mail needs one.
_THREADS = 4


@dataclass(frozen=True)
class QueryAllowance:
    """The queries that an attack may spend: on each spam, and once on measuring words.

    Each trick, and each combination of them, may spend `per_trick` more on a spam.
    """

    per_sample: int
    on_words: int
    per_trick: int = 6


class MailFilter(ABC):
    """A program that scores raw messages. Any failure is an `InputError`, and never a verdict.

    Attributes
    ----------
    threshold : float
        The filter's own threshold for spam. NaN before `check` or `judge`, and if it has none.
    """

    allowance: ClassVar[QueryAllowance]
    batch_size: ClassVar[int] = 32
    has_verdict: ClassVar[bool] = True
    ignores_case: ClassVar[bool] = True

    def __init__(self, name: str, timeout: float) -> None:
        if not 0 < timeout < math.inf:
            raise InputError(f"the timeout must be a positive number of seconds, not {timeout}")
        self.__name__, self.timeout = name, timeout
        self.threshold = math.nan
        self._seconds_each: float | None = None

    @abstractmethod
    def check(self) -> None:
        """Make sure that the filter runs and will not learn from scans, and set `threshold`.

        `judge` does this before its first scan. A filter that fails raises `InputError`.

        Examples
        --------
        >>> from stockade.filters import Command
        >>> Command(["grep", "-c", "pills"]).check()
        """

    @abstractmethod
    def _scan(self, messages: Sequence[bytes]) -> list[Answer]: ...

    def judge(self, messages: Sequence[bytes]) -> tuple[Floats, Bools]:
        """Score messages with the filter.

        Parameters
        ----------
        messages : list of bytes
            Whole messages, with their headers.

        Returns
        -------
        scores : ndarray of float
            Each message's score. Higher means more like spam.
        is_spam : ndarray of bool
            The filter's own verdicts. All are False for a `Command`, which has none.

        Examples
        --------
        >>> from stockade.filters import Command
        >>> messages = [b"Subject: Offer\\n\\nCheap pills\\n", b"Subject: Notes\\n\\nAttached\\n"]
        >>> Command(["grep", "-c", "pills"]).judge(messages)
        (array([1., 0.]), array([False, False]))
        """
        if not isinstance(messages, list | tuple) or not all(
            isinstance(message, bytes) for message in messages
        ):
            raise InputError(
                f"{self.__name__} reads raw messages; pass a list of bytes, as from read_bytes()"
            )
        if self._seconds_each is None:
            self.check()
        answers: list[Answer] = []
        with progress.task(f"Asking {self.__name__}", len(messages)) as advance:
            for start in range(0, len(messages), self.batch_size):
                batch, began = messages[start : start + self.batch_size], time.perf_counter()
                answers += self._scan(batch)
                if self._seconds_each is None:
                    self._seconds_each = (time.perf_counter() - began) / len(batch)
                    self.forecast("Scoring the mail as it is", len(messages))
                advance(len(batch))
        scores, flagged = np.array(answers, dtype=float).reshape(-1, 2).T
        if not np.isfinite(scores).all():
            raise InputError(f"{self.__name__} gave a score that is not a finite number")
        return scores, flagged.astype(bool)

    def forecast(self, job: str, queries: int) -> None:
        """Say how long a job will take at the pace of the first batch, if 10 seconds or more.

        Parameters
        ----------
        job : str
            What the announcement calls the job. It appears only where progress is shown.
        queries : int
            The most messages that the job will score.

        Examples
        --------
        >>> from stockade.filters import Command
        >>> Command(["grep", "-c", "pills"]).forecast("The search for evasions", queries=5000)
        """
        seconds = queries * (self._seconds_each or 0)
        if seconds >= _LONG_SECONDS:
            progress.announce(
                f"{job} takes up to {queries:,} queries to {self.__name__}: "
                f"about {_duration(seconds)}. --limit and --effort shorten an audit."
            )


def in_threads(scan: Callable[[bytes], Answer], messages: Sequence[bytes]) -> list[Answer]:
    """Scan a few messages at once, each in a call of its own. A failure cancels the rest."""
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(scan, messages))


def message_name(message: bytes) -> str:
    """A message's subject and size, for an error message."""
    subject = mail_text(message, "a message").partition("\n")[0]
    return f'the message "{printable(subject[:60])}" ({len(message):,} bytes)'


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
