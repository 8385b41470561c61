"""Any program that reads a message and prints a score."""

import os
from collections.abc import Sequence
from pathlib import Path

from stockade.detectors.filters.base import Allowance, Answer, MailFilter, described, side_by_side
from stockade.detectors.filters.programs import complaint, run
from stockade.errors import InputError

# Many filters tell their verdict by exit status. Any other is a failure.
_VERDICT_STATUSES = (0, 1)


class Command(MailFilter):
    """A program that reads one message on standard input and prints one number.

    A higher number means more like spam. It has no verdict, so an audit needs `threshold` or
    `fpr`. Stockade cannot tell whether the program learns from what it reads.

    Parameters
    ----------
    arguments : list of str
        The program and its arguments. No shell reads them.
    timeout : float
        Seconds to wait for each message.

    Examples
    --------
    >>> Command(["grep", "-c", "pills"]).judge([b"Subject: hi\\n\\npills\\n"])[0]
    array([1.])
    """

    allowance = Allowance(per_sample=80, on_words=300)
    has_verdict = ignores_case = False

    def __init__(self, arguments: Sequence[str | os.PathLike[str]], timeout: float = 60) -> None:
        if isinstance(arguments, str) or not arguments:
            raise InputError("give the filter as a list: the program, then each argument")
        self._arguments = [os.fspath(argument) for argument in arguments]
        super().__init__(Path(self._arguments[0]).name, timeout)

    def check(self) -> None:
        """Nothing is known of the program until it is asked."""

    def _scan(self, messages: Sequence[bytes]) -> list[Answer]:
        return side_by_side(self._scan_one, messages)

    def _scan_one(self, message: bytes) -> Answer:
        finished = run(self._arguments, message, self.timeout)
        try:
            if finished.returncode in _VERDICT_STATUSES and not (
                finished.returncode and finished.stderr
            ):
                return float(finished.stdout), False
        except ValueError:
            pass
        raise InputError(
            f"{self.__name__} did not score {described(message)} ({complaint(finished)}); "
            "it must print one number and nothing else"
        )
