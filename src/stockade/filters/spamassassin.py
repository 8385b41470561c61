"""SpamAssassin's daemon, through its own protocol."""

import os
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from stockade._util.errors import InputError
from stockade._util.formatting import printable
from stockade.filters.base import Answer, QueryAllowance, in_threads, message_name
from stockade.filters.daemon import Daemon
from stockade.filters.programs import account_name
from stockade.mail.headers import Headers

_SUMMARY = re.compile(rb"^Spam: (True|False) ; (-?[\d.]+) / (-?[\d.]+)", re.M)
# GTUBE, the standard test string, makes a message spam, so it is not learned as ham. Its points do
# not count towards learning, so it is not learned as spam. With no sender, nobody earns a record.
_UNLEARNABLE = (
    b"Subject: Test\n\nXJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\n"
)
# AWL and TxRep show only when a sender returns with another score. These never vary, and name no
# relay or recipient, so that a spamd which tracks senders notes as little as it can.
_SENDER = "probe@stockade.invalid"
_FROM_ONE_SENDER = (
    f"From: {_SENDER}\n\nTest\n".encode(),
    f"From: {_SENDER}\nMessage-ID: <{_SENDER}>\nSubject: Test\n\nAnother test\n".encode(),
)


@dataclass(frozen=True)
class _Reply:
    """spamd's answer. `body` has the message's new headers or the rules that it hit, as asked."""

    score: float
    threshold: float
    is_spam: bool
    body: bytes


class SpamAssassin(Daemon):
    """SpamAssassin, through a running spamd.

    A message is spam from `required_score` up. A spamd that learns from the messages that it
    scores is refused: see docs/filters.md.

    Parameters
    ----------
    address : str or path, default="localhost:783"
        Its unix socket, or `localhost:PORT`.
    timeout : float, default=120
        Seconds to wait for each message.

    Examples
    --------
    Nothing is sent until the filter is given to `audit` or `evade`, or `judge` is called.

    >>> spamd = SpamAssassin("/run/spamd.sock", timeout=30)
    >>> spamd.__name__, spamd.timeout
    ('spamassassin', 30)
    """

    allowance = QueryAllowance(per_sample=20, on_words=0, per_trick=3)
    batch_size = 16
    _program = "spamd"

    def __init__(
        self, address: str | os.PathLike[str] = "localhost:783", timeout: float = 120
    ) -> None:
        super().__init__("spamassassin", address, timeout)

    def check(self) -> None:
        self._scan_test_message(_UNLEARNABLE)
        self._scan_one(_UNLEARNABLE)
        if len({self._scan_test_message(message).score for message in _FROM_ONE_SENDER}) == 1:
            raise InputError(
                "cannot tell whether spamd keeps a record of senders, since it scores two test "
                "messages alike; give the rule MISSING_SUBJECT a score, and restart it"
            )

    def _scan_test_message(self, probe: bytes) -> _Reply:
        """Scan a test message in full. The list of rules that it hit follows no template."""
        reply = self._ask("SYMBOLS", probe)
        rules = set(reply.body.strip().split(b","))
        if rules & {b"AWL", b"TXREP"}:
            raise InputError(
                "spamd keeps a record of each sender's scores, so an audit would teach it; set "
                "'use_auto_welcomelist 0' and 'use_txrep 0' in its local.cf and restart it "
                f"(the test that showed this is on record as {_SENDER})"
            )
        if b"TIME_LIMIT_EXCEEDED" in rules:
            raise _out_of_time(probe)
        # A rule that cuts a scan short turns learning off for that message alone.
        if b"SHORTCIRCUIT" in rules:
            raise InputError(
                "cannot tell whether spamd learns, since it cut the scan of a test message short "
                f"(on one of {printable(reply.body.decode(errors='replace').strip())}); "
                "remove that shortcircuit setting from its local.cf, and restart it"
            )
        return reply

    def _scan(self, messages: Sequence[bytes]) -> list[Answer]:
        return in_threads(self._scan_one, messages)

    def _scan_one(self, message: bytes) -> Answer:
        """Score a message. Only a scan that finishes in time notes that learning is disabled."""
        reply = self._ask("HEADERS", message)
        status = Headers(reply.body).value(b"x-spam-status").decode("latin-1")
        if (learning := re.search(r"autolearn=(\w+)", status)) is None:
            raise InputError(
                "cannot tell whether spamd learns or times out; put autolearn=_AUTOLEARN_ in the "
                "X-Spam-Status header of all mail ('add_header all Status'), and restart it"
            )
        if learning[1] == "unavailable" or "TIME_LIMIT_EXCEEDED" in status:
            raise _out_of_time(message)
        if learning[1] != "disabled":
            raise InputError(
                "spamd learns from what it scores, so an audit would teach it; "
                "set 'bayes_auto_learn 0' in its local.cf and restart it"
            )
        self.threshold = reply.threshold
        return reply.score, reply.is_spam

    def _ask(self, command: str, message: bytes) -> _Reply:
        """Send one request. As with spamc, the user's name selects their settings and database."""
        user = f"User: {name}\r\n" if (name := account_name()) else ""
        request = f"{command} SPAMC/1.5\r\n{user}Content-length: {len(message)}\r\n\r\n"
        with self._connected() as connection, connection.makefile("rb") as answer:
            connection.sendall(os.fsencode(request) + message)
            connection.shutdown(socket.SHUT_WR)
            head, _, body = answer.read().partition(b"\r\n\r\n")
        if (summary := _SUMMARY.search(head)) is None:
            raise self._unscored(message, head[:200].decode(errors="replace").strip())
        return _Reply(float(summary[2]), float(summary[3]), summary[1] == b"True", body)


def _out_of_time(message: bytes) -> InputError:
    return InputError(
        f"spamd ran out of time over {message_name(message)}; "
        "remove it, or raise time_limit in local.cf"
    )
