"""All that a monitor remembers, and its form as JSON."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats
from stockade._util.errors import InputError

FORMAT = 1


@dataclass(frozen=True)
class ReferenceSummary:
    """Clean traffic: how many samples were accepted and gave the signal, and their features."""

    accepted: int
    signals: int
    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, signals: Any, numbers: Any) -> "ReferenceSummary":
        numbers = sparse.csr_array(numbers) if sparse.issparse(numbers) else numbers
        means = numbers.mean(axis=0)
        deviations = np.sqrt(np.maximum((numbers**2).mean(axis=0) - means**2, 0))
        return cls(len(signals), int(signals.sum()), means, deviations)

    def agrees_with(self, other: "ReferenceSummary") -> bool:
        mine, theirs = ((it.accepted, it.signals, len(it.means)) for it in (self, other))
        return mine == theirs and np.allclose(self.means, other.means)


@dataclass(frozen=True)
class Suspect:
    """An accepted sample that gave the signal, and so is worth labelling.

    Attributes
    ----------
    position : int
        Counted from 0 through the whole stream.
    suspicion : float
        How strongly it gave the signal. Only the order means something.
    name : str or None
        As given to `Monitor.update`.

    Examples
    --------
    >>> Suspect(position=41, suspicion=0.7).position
    41
    """

    position: int
    suspicion: float
    name: str | None = None


@dataclass
class OnsetWindow:
    """The accepted samples since the CUSUM last left 0; after an alarm, since its onset."""

    sums: Floats
    accepted: int = 0
    signals: int = 0
    suspects: list[Suspect] = field(default_factory=list)


@dataclass
class MonitorState:
    """The settings and counts of a monitor. The fields are the keys of its state file."""

    signal: str
    false_alarm_rate: float
    horizon: int
    reference: ReferenceSummary
    climb: OnsetWindow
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
    def from_json(cls, content: bytes, path: object) -> "MonitorState":
        """Read a state file's content. `path` is for messages."""
        try:
            record = json.loads(content)
            if record.pop("format") > FORMAT:
                raise InputError(f"{path} was written by a newer Stockade; upgrade to resume it")
            reference, climb = record.pop("reference"), record.pop("climb")
            reference |= {key: np.array(reference[key], float) for key in ("means", "deviations")}
            climb["sums"] = np.array(climb["sums"], float)
            climb["suspects"] = [Suspect(**it) for it in climb["suspects"]]
            return cls(
                reference=ReferenceSummary(**reference), climb=OnsetWindow(**climb), **record
            )
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a monitor's state, or is damaged") from error
