"""Any program that reads a message and prints a score."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stockade._util.errors import InputError
from stockade.filters.base import Answer, MailFilter, QueryAllowance, in_threads, message_name
from stockade.filters.programs import failure_of, run

# Sums taken in another order may differ by this share.
_ROUNDING = 1e-12
# Their settings can make these learn, which only the filter of that name can rule out.
_FILTER_OF_PROGRAM = {
    "bogofilter": "bogofilter",
    "rspamc": "rspamd",
    "spamassassin": "spamassassin",
    "spamc": "spamassassin",
}


class Command(MailFilter):
    """A program that reads one message on standard input and prints one number.

    A higher number means more like spam. It has no verdict, so an audit needs `threshold` or
    `fpr`. Messages are scored again now and then, and a score that has moved is an error, since
    the program may be learning from what it reads.

    Parameters
    ----------
    arguments : list of str
        The program and its arguments. No shell reads them.
    timeout : float, default=60
        Seconds to wait for each message.

    Examples
    --------
    >>> Command(["grep", "-c", "pills"]).judge([b"Subject: hi\\n\\npills\\n"])[0]
    array([1.])
    """

    allowance = QueryAllowance(per_sample=80, on_words=300)
    has_verdict = ignores_case = False

    def __init__(self, arguments: Sequence[str | os.PathLike[str]], timeout: float = 60) -> None:
        if isinstance(arguments, str) or not arguments:
            raise InputError("give the filter as a list: the program, then each argument")
        self._arguments = [os.fspath(argument) for argument in arguments]
        super().__init__(Path(self._arguments[0]).name, timeout)
        if known := _FILTER_OF_PROGRAM.get(self.__name__):
            raise InputError(
                f"{self.__name__} may learn from what it scores; use --filter {known}, or its "
                "class in stockade.filters, which makes sure that it does not"
            )
        self._first_answer: tuple[bytes, Answer] | None = None
        self._unchecked = 0

    def check(self) -> None:
        self._first_answer = None

    def _scan(self, messages: Sequence[bytes]) -> list[Answer]:
        if self._first_answer is None:
            # Before the rest, so that a program which always learns sees only this message.
            self._first_answer = messages[0], self._scan_one(messages[0])
            self._check_unchanged(*self._first_answer)
        answers = in_threads(self._scan_one, messages)
        self._unchecked += len(messages)
        if self._unchecked >= self.batch_size:
            self._unchecked = 0
            # A score at either end of the scale may have no room to move.
            middle = answers.index(sorted(answers)[len(answers) // 2])
            self._check_unchanged(messages[middle], answers[middle])
            self._check_unchanged(*self._first_answer)
        return answers

    def _check_unchanged(self, message: bytes, earlier: Answer) -> None:
        before, now = earlier[0], self._scan_one(message)[0]
        if abs(now - before) > _ROUNDING * abs(before):
            raise InputError(
                f"{self.__name__} scored {message_name(message)} {before} and then {now}, so it "
                "may be learning from the audit; turn off its learning and any randomness"
            )

    def _scan_one(self, message: bytes) -> Answer:
        finished = run(self._arguments, message, self.timeout)
        # Many filters tell their verdict by exit status 1, but then they report no error.
        if finished.returncode == 0 or (finished.returncode == 1 and not finished.stderr):
            with suppress(ValueError):
                return float(finished.stdout), False
        raise InputError(
            f"{self.__name__} did not score {message_name(message)} ({failure_of(finished)}); "
            "it must print one number and nothing else"
        )
