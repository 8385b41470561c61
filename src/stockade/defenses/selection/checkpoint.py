"""The finished steps of a selection, on disk."""

import json
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import joblib
from scipy import sparse

from stockade._util.atomic import write_one
from stockade._util.errors import InputError
from stockade.defenses.selection.task import SelectionTask
from stockade.samples.foreign import as_pandas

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


def fingerprint_of(task: SelectionTask, estimator: Any, scoring: Any, settings: list[Any]) -> str:
    """A hash of a selection's data and settings, which a checkpoint must match to be resumed."""
    X = as_pandas(task.X)
    cells = (X.shape, *sparse.find(X)) if sparse.issparse(X) else X
    # Checkpoints from before there were groups must keep their fingerprints.
    parameters = sorted(
        (name, repr(value))
        for name, value in estimator.get_params().items()
        if value is not None or not name.endswith(("feature_groups", "fixed_features"))
    )
    if code := getattr(scoring, "__code__", None):
        # Other constants than numbers and strings may print with their address.
        constants = [it for it in code.co_consts if isinstance(it, Real | str)]
        scoring = code.co_code, code.co_names, constants
    described = [type(estimator), parameters, scoring, task.threat, task.malicious, *settings]
    return str(joblib.hash((cells, task.is_malicious, task.folds, repr(described))))
