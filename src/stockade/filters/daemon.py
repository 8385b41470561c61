"""A filter that runs as a daemon, and connections to it. Mail never goes to another machine."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import ClassVar

from stockade._util.errors import InputError
from stockade._util.formatting import printable
from stockade.filters.base import MailFilter, message_name

_HOST_AND_PORT = re.compile(r"([^/]*):(\d+)")
# By number, so that no name is ever looked up.
_LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "[::1]": "::1"}


class Daemon(MailFilter):
    """A filter at `localhost:PORT`, or else at a unix socket. Any other host is refused."""

    # For error messages: the daemon's program, and what its address is that of.
    _program: ClassVar[str]
    _endpoint: ClassVar[str] = "address"

    def __init__(self, name: str, address: str | os.PathLike[str], timeout: float) -> None:
        super().__init__(name, timeout)
        self._port: tuple[str, int] | None = None
        if (found := _HOST_AND_PORT.fullmatch(os.fspath(address))) is None:
            self._address = str(Path(address).expanduser())
        elif found[1] in _LOOPBACK and 0 < int(found[2]) < 2**16:
            self._port = host, number = _LOOPBACK[found[1]], int(found[2])
            self._address = f"{host}:{number}"
        else:
            raise InputError(
                f"{address} is not a port of this machine; give a unix socket or localhost:PORT"
            )

    @contextmanager
    def _connected(self) -> Iterator[socket.socket]:
        """An open connection. Any failure of it is an `InputError`."""
        try:
            if self._port:
                with socket.create_connection(self._port, self.timeout) as connection:
                    yield connection
            else:
                with socket.socket(socket.AF_UNIX) as connection:
                    connection.settimeout(self.timeout)
                    connection.connect(self._address)
                    yield connection
        except (OSError, HTTPException) as error:
            raise InputError(
                f"{self._program} does not answer at {self._address} ({error}); "
                f"start it, or name its {self._endpoint}, as in {self.__name__}:SOCKET"
            ) from error

    def _unscored(self, message: bytes, reason: str) -> InputError:
        return InputError(
            f"{self._program} did not score {message_name(message)}: "
            f"{printable(reason) or 'no reply'}; remove it, or see {self._program}'s log"
        )
