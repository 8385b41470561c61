"""Watches unlabelled traffic for the signs of evasion."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.monitoring.cusum import Cusum
from stockade.monitoring.signals import (
    Disagreement,
    MarginDensity,
    Sighting,
    Watcher,
    aligned,
    detector_for,
    halves_of,
    hidden_part,
)
from stockade.monitoring.state import Climb, Reference, State, Suspect
from stockade.monitoring.state_files import StateFiles, read_state
from stockade.samples.containers import as_container, count_of, take_rows

_SUSPECTS = 100
_SHIFTS = 10
# A column has moved if its mean is off by this many standard errors.
_CLEARLY = 3


@dataclass(frozen=True)
class Shift:
    """How far a column's mean has moved, in the standard deviations of clean traffic."""

    column: str
    deviations: float


class Monitor:
    """Raises an alarm when accepted samples look suspicious more often than in clean traffic.

    The signal is the hidden model's disagreement, if the model has a `HiddenFeatureClassifier`.
    Otherwise it is the margin density of an ensemble that learns the model's verdicts on half of
    the reference. Memory does not grow with the stream, and batch sizes change nothing.

    Parameters
    ----------
    model : fitted estimator, pipeline or booster, or a function
    reference : samples, optional
        Unattacked traffic that the model never saw. A model from ``stockade harden --hide`` carries
        its own.
    false_alarm_rate : float
        The most that the chance may be of any alarm in `horizon` clean samples.
    horizon : int
    malicious : label, optional
    threshold : float, optional
        As for `audit`.
    random_state : int

    Examples
    --------
    >>> from stockade.defenses import HiddenFeatureClassifier
    >>> y = np.arange(600) % 2
    >>> X = np.random.default_rng(0).normal(y[:, None], 0.1, (600, 2))
    >>> model = HiddenFeatureClassifier(hide=[1]).fit(X[:200], y[:200])
    >>> monitor = Monitor(model, reference=X[200:400])
    >>> monitor.update(X[400:])
    False
    >>> monitor.update([[0, 1]] * 30), monitor.moved[0].column
    (True, '1')
    """

    state: State
    _test: Cusum
    _columns: Any
    _files: StateFiles
    _watcher: Watcher

    @interruptible()
    def __init__(
        self,
        model: Any,
        reference: Any = None,
        false_alarm_rate: float = 0.01,
        *,
        horizon: int = 10_000,
        malicious: Any = None,
        threshold: float | None = None,
        random_state: int = 0,
    ) -> None:
        if not 0 < false_alarm_rate < 1:
            raise InputError(
                f"the false-alarm rate must be between 0 and 1, not {false_alarm_rate}"
            )
        if not (isinstance(horizon, Integral) and horizon >= 1):
            raise InputError(f"the horizon must be 1 sample or more, not {horizon}")
        reference = None if reference is None else _container(reference)
        self._columns = getattr(reference, "columns", getattr(model, "feature_names_in_", None))
        if parts := hidden_part(model):
            self._watcher = Disagreement(model, reference, malicious, threshold)
        elif reference is not None:
            learnt, reference = halves_of(reference, random_state)
            detector = detector_for(model, malicious, threshold)
            self._watcher = MarginDensity(detector, learnt, random_state)

        if reference is not None:
            clean = self._measured(reference)
        elif parts and hasattr(parts[2], "reference_"):
            clean = Reference(**parts[2].reference_)
        else:
            raise InputError(
                "this model does not know what clean traffic looks like; give unattacked samples "
                "that it never saw as the reference (--reference, or reference=)"
            )
        self._test = Cusum.calibrated(clean.signals, clean.accepted, false_alarm_rate, horizon)
        climb = Climb(np.zeros(len(clean.means)))
        self.state = State(self._watcher.signal, false_alarm_rate, int(horizon), clean, climb)
        self._files = StateFiles()

    @property
    def alarm(self) -> bool:
        """Once set, it stays set."""
        return self.state.alarm_at is not None

    @property
    def evidence(self) -> float:
        """How near the alarm is: it rises at 1."""
        return self.state.level / self._test.limit

    @property
    def suspects(self) -> list[Suspect]:
        """Up to 100 accepted samples that are most worth labelling, the most suspicious first."""
        return list(self.state.climb.suspects)

    @property
    def moved(self) -> list[Shift]:
        """The columns or words in which accepted samples have clearly moved, the furthest first."""
        climb, clean = self.state.climb, self.state.reference
        if not climb.accepted:
            return []
        gaps = climb.sums / climb.accepted - clean.means
        # A column that never varied in the reference may have, once in that many samples.
        spreads = np.maximum(
            clean.deviations, np.maximum(np.abs(gaps), 1e-12) / clean.accepted**0.5
        )
        spreads = np.where(clean.deviations > 0, spreads, np.maximum(spreads, clean.accepted**-0.5))
        sizes, names = gaps / spreads, self._watcher.names()
        least = _CLEARLY * (1 / climb.accepted + 1 / clean.accepted) ** 0.5
        furthest = np.argsort(-np.abs(sizes), kind="stable")[:_SHIFTS]
        return [
            Shift(names[at] if names else str(at), float(sizes[at]))
            for at in furthest
            if abs(sizes[at]) > least
        ]

    def update(self, X: Any, names: Sequence[str] | None = None) -> bool:
        """Take the next samples, and return `alarm`. A batch that fails changes nothing."""
        if not (count := count_of(X)):
            return self.alarm
        if names is not None and len(names) != count:
            raise InputError(f"there are {count} samples but {len(names)} names")
        seen, state = self._watcher.look(aligned(_container(X), self._columns)), self.state
        if len(seen.rows):
            levels = self._test.levels(state.level, seen.signals)
            fired = np.flatnonzero(levels >= self._test.limit)
            calm = 0 if self.alarm else fired[0] if len(fired) else len(levels)
            rests = np.flatnonzero(levels[:calm] == 0)
            start = rests[-1] + 1 if len(rests) else 0
            climb = Climb(np.zeros(len(state.climb.sums))) if len(rests) else state.climb
            state.climb = self._extended(climb, seen, start, names)
            if len(fired) and not self.alarm:
                state.alarm_at = state.samples + int(seen.rows[fired[0]])
            state.level = int(levels[-1])
        state.samples += count
        state.accepted += len(seen.rows)
        state.signals += int(seen.signals.sum())
        return self.alarm

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state, whole or not at all. It holds no sample's content.

        A file that holds another monitor's alarm, or that another has written since this one
        resumed or saved it, is refused with `InputError`.
        """
        self._files.write(path, self.state)

    def resume(self, path: str | PathLike[str]) -> "Monitor":
        """Go on from a saved state. The model, reference and settings must be the same."""
        saved, own = read_state(path), self.state
        settings = [(it.signal, it.false_alarm_rate, it.horizon) for it in (saved, own)]
        if settings[0] != settings[1] or not saved.reference.agrees_with(own.reference):
            raise InputError(
                f"{path} was saved with another model, reference or false-alarm rate; "
                "give those again, or start a new file"
            )
        self.state = saved
        self._files.adopt(path, saved)
        return self

    def __repr__(self) -> str:
        state = self.state
        outcome = f"alarm at sample {state.alarm_at}" if self.alarm else "no alarm"
        return f"<Monitor of the {state.signal}: {state.samples:,} samples, {outcome}>"

    def _measured(self, reference: Any) -> Reference:
        seen = self._watcher.look(reference)
        if not len(seen.rows):
            raise InputError("the model accepts none of the reference samples; give clean traffic")
        return Reference.of(seen.signals, self._watcher.numbers(seen.features))

    def _extended(
        self, climb: Climb, seen: Sighting, start: int, names: Sequence[str] | None
    ) -> Climb:
        rest = np.arange(start, len(seen.rows))
        if not len(rest):
            return climb
        numbers, sums = self._watcher.numbers(take_rows(seen.features, rest)), climb.sums.copy()
        # Adding row by row gives the same last digits for any size of batch.
        if sparse.issparse(numbers):
            np.add.at(sums, numbers.indices, numbers.data)
        else:
            sums = np.cumsum(np.vstack([sums, numbers]), axis=0)[-1]
        hits = rest[seen.signals[start:]]
        suspicions = seen.suspicious[hits].round(9)
        new = [
            Suspect(self.state.samples + row, suspicion, None if names is None else names[row])
            for row, suspicion in _highest(seen.rows[hits], suspicions)
        ]
        suspects = sorted(climb.suspects + new, key=lambda it: -it.suspicion)[:_SUSPECTS]
        return Climb(sums, climb.accepted + len(rest), climb.signals + len(hits), suspects)


def carry_reference(model: Any, reference: Any) -> None:
    """Store in a model with hidden features what clean traffic looks like, for `Monitor` to use."""
    parts = hidden_part(model)
    assert parts is not None
    parts[2].reference_ = asdict(Monitor(model, reference).state.reference)


def _highest(rows: Any, suspicions: Any) -> list[tuple[int, float]]:
    best = np.argsort(-suspicions, kind="stable")[:_SUSPECTS]
    return list(zip(rows[best].tolist(), suspicions[best].tolist(), strict=True))


def _container(X: Any) -> Any:
    X = as_container(X)
    return list(X) if getattr(X, "ndim", 2) == 1 else X
