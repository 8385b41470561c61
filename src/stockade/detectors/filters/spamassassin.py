"""SpamAssassin's daemon, through spamc."""

import math
import os
import re
from collections.abc import Sequence
from email.utils import formatdate, make_msgid

from stockade.data.mail import parse_headers
from stockade.detectors.filters.addresses import Port, local_address
from stockade.detectors.filters.base import Allowance, Answer, MailFilter, described, side_by_side
from stockade.detectors.filters.programs import Finished, complaint, run
from stockade.errors import InputError

# The most that spamc takes. By default it passes anything over 500 KB unscanned.
_LARGEST_MESSAGE = 256 * 2**20
_SUMMARY = re.compile(rb"(-?\d+\.\d+)/(-?\d+\.\d+)\s")
# GTUBE, the standard test string, makes a message spam, so it is not learned as ham. Its points do
# not count towards learning, so it is not learned as spam. With no sender, nobody earns a record.
_UNLEARNABLE = (
    b"Subject: Test\n\nXJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\n"
)
_REPUTATION = re.compile(rb"\b(AWL|TXREP)\b")


class SpamAssassin(MailFilter):
    """A running spamd. It is refused if it learns from the messages that it scores.

    Parameters
    ----------
    address : str or path
        Its unix socket, or `localhost:PORT`.
    timeout : float
        Seconds to wait for each message.

    Examples
    --------
    >>> SpamAssassin("/run/spamd.sock").__name__
    'spamassassin'
    """

    allowance = Allowance(per_sample=20, on_words=0)
    batch = 16

    def __init__(
        self, address: str | os.PathLike[str] = "localhost:783", timeout: float = 120
    ) -> None:
        super().__init__("spamassassin", timeout)
        self._address = local_address(address)

    def check(self) -> None:
        finished = self._spamc("--headers", _UNLEARNABLE)
        status = str(parse_headers(finished.stdout).get("X-Spam-Status", ""))
        learning = re.search(r"autolearn=(\w+)", status)
        # A rule that cuts a scan short turns learning off for that message alone.
        if learning is None or "SHORTCIRCUIT" in status:
            raise InputError(
                "cannot tell whether spamd learns from what it scores; put autolearn=_AUTOLEARN_ "
                "in its X-Spam-Status header, short-circuit no rule on GTUBE, and restart it"
            )
        if learning[1] != "disabled":
            raise InputError(
                "spamd learns from what it scores, so an audit would teach it; "
                "set 'bayes_auto_learn 0' in its local.cf and restart it"
            )
        self._check_reputation()

    def _check_reputation(self) -> None:
        """These plugins show only once a sender returns, so the sender is one who cannot exist."""
        head = (
            "Received: from probe.invalid (probe.invalid [192.0.2.1]) by stockade.invalid; {0}\n"
            "From: probe@stockade.invalid\nMessage-ID: {1}\n"
        )
        for rest in ("\nTest\n", "To: probe@stockade.invalid\nDate: {0}\nSubject: Test\n\nTest\n"):
            message = (head + rest).format(formatdate(), make_msgid(domain="stockade.invalid"))
            self._scan_one(message.encode())

    def _scan(self, messages: Sequence[bytes]) -> list[Answer]:
        return side_by_side(self._scan_one, messages)

    def _scan_one(self, message: bytes) -> Answer:
        finished = self._spamc("--full", message)
        summary = _SUMMARY.match(finished.stdout)
        # Each rule that hit opens a line, after its points. The report also quotes the message.
        rules = b" ".join(re.findall(rb"^ ?-?[\d.]+ (\w+)", finished.stdout, re.M))
        if summary is None or b"TIME_LIMIT_EXCEEDED" in rules:
            raise InputError(
                f"spamd skipped {described(message)} or ran out of time; "
                "remove it, or raise time_limit in local.cf"
            )
        if _REPUTATION.search(rules):
            raise InputError(
                "spamd keeps a record of each sender's scores, so an audit would teach it; "
                "set 'use_auto_welcomelist 0' and 'use_txrep 0' in its local.cf and restart it"
            )
        self.threshold = float(summary[2])
        return float(summary[1]), finished.returncode == 1

    def _spamc(self, mode: str, message: bytes) -> Finished:
        at = self._address
        where = ["-d", at.host, "-p", str(at.number)] if isinstance(at, Port) else ["-U", str(at)]
        limits = ["-s", str(_LARGEST_MESSAGE), "-t", str(math.ceil(self.timeout) + 1)]
        # spamc.conf may name another host, or ask for learning.
        strict = ["-F", os.devnull, "--no-safe-fallback", "--exitcode", "--log-to-stderr"]
        arguments = ["spamc", *strict, "--connect-retries", "1", *where, *limits, mode]
        finished = run(arguments, message, self.timeout)
        if finished.returncode not in (0, 1):
            raise InputError(
                f"spamd does not answer at {at} ({complaint(finished)}); "
                "start it, or name its address, as in spamassassin:SOCKET"
            )
        return finished
