"""All that a monitor remembers, and its form as JSON."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.errors import InputError
from stockade.monitoring.cusum import Cusum
from stockade.monitoring.records import DAMAGE, restored, to_json

FORMAT = 2
# A history has so many stretches. When they are full, each two become one.
STRETCHES = 128


@dataclass(frozen=True)
class Suspect:
    """A sample that gave a signal, and so is worth labelling.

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


@dataclass(frozen=True)
class OnsetWindow:
    """The trials since a CUSUM last left 0; once it has fired, since the climb that led to that.

    `sums` are of the features of `summed` samples: those that gave the signal.
    """

    trials: int = 0
    signals: int = 0
    suspects: list[Suspect] = field(default_factory=list)
    summed: int = 0
    sums: Floats = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True)
class Tally:
    """One signal's counts. `history` has the highest evidence in each stretch of the stream."""

    memory: Ints
    trials: int = 0
    signals: int = 0
    level: int = 0
    limit: int = 1
    fired_at: int | None = None
    window: OnsetWindow = field(default_factory=OnsetWindow)
    history: Floats = field(default_factory=lambda: np.zeros(STRETCHES))

    @property
    def evidence(self) -> float:
        return self.level / self.limit


@dataclass(frozen=True)
class ShiftTally:
    """The sum of each tail's CUSUM, and the highest that it has been."""

    levels: Ints
    peaks: Ints
    fired_at: int | None = None
    history: Floats = field(default_factory=lambda: np.zeros(STRETCHES))


@dataclass
class MonitorState:
    """The settings and counts of a monitor. The fields are the keys of its state file."""

    false_alarm_rate: float
    horizon: int
    # Figures that another model or reference would change.
    identity: dict[str, list[float]]
    tallies: dict[str, Tally]
    shift: ShiftTally | None = None
    samples: int = 0
    accepted: int = 0
    stretch: int = 1
    # For the command: by file, how many samples were counted, and a checksum of the first ones.
    progress: dict[str, list[int]] = field(default_factory=dict)

    @property
    def alarm_at(self) -> int | None:
        return self.tallies[self.signal].fired_at

    @property
    def signal(self) -> str:
        """The one that raised the alarm; before that, the one that is nearest to it."""

        def rank(name: str) -> tuple[float, float]:
            tally = self.tallies[name]
            return (np.inf, -tally.evidence) if tally.fired_at is None else (tally.fired_at, 0)

        return min(self.tallies, key=rank)

    def to_json(self) -> bytes:
        return to_json(
            {"format": FORMAT, "alarm_at": self.alarm_at, "signal": self.signal, **vars(self)}
        )

    @classmethod
    def from_json(cls, content: bytes, path: object) -> "MonitorState":
        """Read a state file's content. `path` is for messages."""
        try:
            record = json.loads(content)
            if (version := record.pop("format")) > FORMAT:
                raise InputError(f"{path} was written by a newer Stockade; upgrade to resume it")
            record = _from_format_1(record) if version == 1 else record
            # These two follow from the tallies, and are there for people.
            del record["alarm_at"], record["signal"]
            state = restored(cls, record)
            if not state.tallies or min(state.stretch, state.tallies[state.signal].limit) < 1:
                raise ValueError
        except InputError:
            raise
        except (*DAMAGE, ZeroDivisionError) as error:
            raise InputError(f"{path} is not a monitor's state, or is damaged") from error
        return state


def identity_of(trials: int, signals: int, means: Any) -> list[float]:
    """That of a signal with features of its own."""
    return list(map(float, (trials, signals, len(means), np.sum(means), np.abs(means).sum())))


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """That had one signal, with the whole of the false-alarm rate."""
    name, clean, climb = record["signal"], record.pop("reference"), record.pop("climb")
    signals, accepted = clean["signals"], clean["accepted"]
    settings = record["false_alarm_rate"], record["horizon"]
    trials = climb.pop("accepted")
    tally = {
        "memory": [],
        "trials": record["accepted"],
        "signals": record.pop("signals"),
        "level": record.pop("level"),
        "limit": Cusum.for_counts([signals], accepted, *settings).limit,
        "fired_at": record["alarm_at"],
        "window": climb | {"trials": trials, "summed": trials},
    }
    identity = identity_of(accepted, signals, clean["means"])
    return record | {"identity": {name: identity}, "tallies": {name: tally}}
