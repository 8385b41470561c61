"""rspamd, through its controller. Its other workers cannot say whether they learn."""

import json
import os
import time
from collections.abc import Sequence
from hashlib import sha256
from http import HTTPStatus
from http.client import HTTPConnection
from typing import Any

from stockade._util.errors import InputError
from stockade.filters.base import Answer, QueryAllowance, in_threads, message_name
from stockade.filters.daemon import Daemon
from stockade.filters.rspamd_settings import ADD_THE_RULE, checked_time_limit

_SPAM_ACTIONS = ("add header", "rewrite subject", "reject", "quarantine", "discard")
_HAM_ACTIONS = ("no action", "greylist")
_TRIES = 3
# The timer and the scan's clock do not start at quite the same moment.
_SHARE_OF_LIMIT = 0.95
# A scan that waits for no other server takes far less than this, and than any usable limit.
_PROMPT_SECONDS, _PROMPT_SECONDS_PER_BYTE, _LONGEST_PROMPT = 0.25, 1e-5, 4.0
# The neural, reputation, rate-limit and greylist modules keep no record of what rspamc sends.
_HEADERS = {"User-Agent": "rspamc", "Flags": "pass_all,no_log", "Connection": "close"}


class Rspamd(Daemon):
    """A running rspamd. A message is spam from the action "add header" up.

    Parameters
    ----------
    address : str or path, default="localhost:11334"
        The unix socket of its controller, or `localhost:PORT`. Any other worker is refused, and
        so is an rspamd that may learn from scans: see docs/filters.md.
    timeout : float, default=60
        Seconds to wait for each message.

    Examples
    --------
    Nothing is sent until the filter is given to `audit` or `evade`, or `judge` is called.

    >>> rspamd = Rspamd("/run/rspamd/controller.sock", timeout=30)
    >>> rspamd.__name__, rspamd.timeout
    ('rspamd', 30)
    """

    allowance = QueryAllowance(per_sample=80, on_words=500)
    batch_size = 64
    _program, _endpoint = "rspamd", "controller"

    def __init__(
        self, address: str | os.PathLike[str] = "localhost:11334", timeout: float = 60
    ) -> None:
        super().__init__("rspamd", address, timeout)
        self._time_limit: float | None = None
        self._answers: dict[bytes, Answer] = {}

    def check(self) -> None:
        self._answers.clear()
        status, actions = self._ask("GET", "/actions")
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise InputError(
                f"rspamd at {self._address} wants a password; "
                "list 127.0.0.1 under secure_ip in worker-controller.inc, or use a unix socket"
            )
        if not isinstance(actions, list):
            raise InputError(
                f"{self._address} is not rspamd's controller, and its other workers may learn "
                "from what they scan; name the controller's socket or port (usually 11334)"
            )
        statistics, groups = self._ask("GET", "/stat")[1], self._ask("GET", "/symbols")[1]
        self._time_limit = checked_time_limit(statistics, groups)
        levels = [it.get("value") for it in actions if it.get("action") in _SPAM_ACTIONS]
        if not (levels := [level for level in levels if level is not None]):
            raise InputError("no score makes rspamd mark spam; set add_header in actions.conf")
        self.threshold = float(min(levels))

    def _scan(self, messages: Sequence[bytes]) -> list[Answer]:
        return in_threads(self._median_scan, messages)

    def _median_scan(self, message: bytes) -> Answer:
        """The median of three scans, since some messages' Bayes scores vary between them."""
        if (key := sha256(message).digest()) not in self._answers:
            answers = [self._scan_one(message), self._scan_one(message)]
            if answers[0] != answers[1]:
                answers.append(self._scan_one(message))
            self._answers.setdefault(key, sorted(answers)[1])
        return self._answers[key]

    def _scan_one(self, message: bytes) -> Answer:
        """Score a message, again if it may have timed out: its look-ups are often cached then."""
        if (limit := self._time_limit) is None:
            safe = min(_PROMPT_SECONDS + len(message) * _PROMPT_SECONDS_PER_BYTE, _LONGEST_PROMPT)
            cure = f"to show whether that is its time limit, {ADD_THE_RULE}"
        else:
            safe = _SHARE_OF_LIMIT * limit
            cure = f"that is its time limit, so raise task_timeout, now {limit:g} seconds"
        for _ in range(_TRIES):
            answer, seconds = self._timed_scan(message)
            if seconds < safe:
                return answer
        raise InputError(
            f"rspamd took {seconds:.2g} seconds over {message_name(message)}, and a scan that "
            f"times out gives a partial score; {cure}"
        )

    def _timed_scan(self, message: bytes) -> tuple[Answer, float]:
        began = time.monotonic()
        _, reply = self._ask("POST", "/checkv2", message)
        reply = reply if isinstance(reply, dict) else {}
        action = "skipped" if reply.get("is_skipped") else reply.get("action")
        # "soft reject" asks the sender to come back later, so it is no verdict.
        if action not in _SPAM_ACTIONS + _HAM_ACTIONS:
            raise self._unscored(message, str(reply.get("error") or action or ""))
        seconds = float(reply.get("time_real", time.monotonic() - began))
        return (float(reply["score"]), action in _SPAM_ACTIONS), seconds

    def _ask(self, method: str, path: str, body: bytes | None = None) -> tuple[int, Any]:
        client = HTTPConnection("localhost")
        with self._connected() as client.sock:
            client.request(method, path, body, _HEADERS)
            with client.getresponse() as response:
                status, reply = response.status, response.read()
        try:
            return status, json.loads(reply.decode(errors="replace"))
        except ValueError:
            return status, None
