"""The address of a filter's daemon, and connections to it. Mail never goes to another machine."""

import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path

from stockade._util.errors import InputError

_HOST_AND_PORT = re.compile(r"([^/]*):(\d+)")
# By number, so that no name is ever looked up.
_LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "[::1]": "::1"}


@dataclass(frozen=True)
class Port:
    """A TCP port of this machine."""

    host: str
    number: int

    def __str__(self) -> str:
        return f"{self.host}:{self.number}"


def connect(address: Path | Port, timeout: float) -> socket.socket:
    """An open connection to a port or a unix socket."""
    if isinstance(address, Port):
        return socket.create_connection((address.host, address.number), timeout)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout)
        connection.connect(str(address))
        return connection.dup()


def local_address(address: str | os.PathLike[str]) -> Path | Port:
    """Parse `localhost:PORT`, or else the path of a unix socket. Any other host is refused."""
    found = _HOST_AND_PORT.fullmatch(os.fspath(address))
    if found is None:
        return Path(address).expanduser()
    if found[1] not in _LOOPBACK or not 0 < int(found[2]) < 2**16:
        raise InputError(
            f"{address} is not a port of this machine; give a unix socket or localhost:PORT"
        )
    return Port(_LOOPBACK[found[1]], int(found[2]))
