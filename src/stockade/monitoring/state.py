"""All that a monitor remembers, and its file."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats
from stockade._util.errors import InputError

FORMAT = 1


@dataclass(frozen=True)
class Reference:
    """Of the clean samples that the model accepts: how many gave the signal, and their features."""

    accepted: int
    signals: int
    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, signals: Any, numbers: Any) -> "Reference":
        numbers = sparse.csr_array(numbers) if sparse.issparse(numbers) else numbers
        means = numbers.mean(axis=0)
        deviations = np.sqrt(np.maximum((numbers**2).mean(axis=0) - means**2, 0))
        return cls(len(signals), int(signals.sum()), means, deviations)

    def agrees_with(self, other: "Reference") -> bool:
        mine, theirs = ((it.accepted, it.signals, len(it.means)) for it in (self, other))
        return mine == theirs and np.allclose(self.means, other.means)


@dataclass(frozen=True)
class Suspect:
    """A sample worth labelling. `position` counts from 0 through the whole stream."""

    position: int
    suspicion: float
    name: str | None = None


@dataclass
class Climb:
    """The accepted samples since the test's sum was last 0, or since the climb that alarmed."""

    sums: Floats
    accepted: int = 0
    signals: int = 0
    suspects: list[Suspect] = field(default_factory=list)


@dataclass
class State:
    signal: str
    false_alarm_rate: float
    horizon: int
    reference: Reference
    climb: Climb
    samples: int = 0
    accepted: int = 0
    signals: int = 0
    level: int = 0
    alarm_at: int | None = None
    # For the command: by file, how many samples were counted, and a checksum of the first ones.
    progress: dict[str, list[int]] = field(default_factory=dict)

    def to_json(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}, default=np.ndarray.tolist).encode()

    @classmethod
    def from_json(cls, content: bytes, path: object) -> "State":
        """`path` is for messages."""
        try:
            record = json.loads(content)
            if record.pop("format") > FORMAT:
                raise InputError(f"{path} was written by a newer Stockade; upgrade to resume it")
            reference, climb = record.pop("reference"), record.pop("climb")
            reference |= {key: np.array(reference[key], float) for key in ("means", "deviations")}
            climb["sums"] = np.array(climb["sums"], float)
            climb["suspects"] = [Suspect(**it) for it in climb["suspects"]]
            return cls(reference=Reference(**reference), climb=Climb(**climb), **record)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a monitor's state, or is damaged") from error
