"""The finished steps of a selection, on disk."""

import json
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from stockade._util.atomic import write_one
from stockade._util.errors import InputError

FORMAT = 1


class FinishedStep(NamedTuple):
    """The column that a step added or removed, and G and S after it."""

    column: int
    generalisation: float
    security: float


class Checkpoint:
    """The finished steps, written to `path` after each. With no path they stay in memory."""

    def __init__(self, path: str | PathLike[str] | None, fingerprint: str) -> None:
        self._path, self._fingerprint = None if path is None else Path(path), fingerprint
        self.steps = self._read(self._path) if self._path and self._path.exists() else []
        self._write()

    def add(self, step: FinishedStep) -> None:
        self.steps.append(step)
        self._write()

    def _write(self) -> None:
        if self._path:
            record = {"format": FORMAT, "fingerprint": self._fingerprint, "steps": self.steps}
            write_one(self._path, json.dumps(record))

    def _read(self, path: Path) -> list[FinishedStep]:
        try:
            record = json.loads(path.read_bytes())
            if record["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer Stockade; upgrade to resume it")
            if record["fingerprint"] != self._fingerprint:
                raise InputError(
                    f"the checkpoint {path} belongs to other data or settings; "
                    "delete it, or name another file"
                )
            return [
                FinishedStep(int(column), float(g), float(s)) for column, g, s in record["steps"]
            ]
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a selection checkpoint, or is damaged") from error
