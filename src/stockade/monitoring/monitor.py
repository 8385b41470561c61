"""Watches unlabelled traffic for the signs of evasion."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.monitoring.cusum import Cusum
from stockade.monitoring.signals import SIGNALS
from stockade.monitoring.signals.base import AcceptedSamples, Signal
from stockade.monitoring.state import MonitorState, OnsetWindow, ReferenceSummary, Suspect
from stockade.monitoring.state_files import StateFiles, read_state
from stockade.monitoring.watched_model import (
    WatchedModel,
    explaining_failure,
    hidden_parts,
    with_columns,
)
from stockade.samples.containers import column_names, count_of, take_rows
from stockade.samples.labels import malicious_or_all_but

_SUSPECTS = 100
_SHIFTS = 10
# A column has moved if its mean is off by this many standard errors.
_CLEARLY = 3


@dataclass(frozen=True)
class Shift:
    """How far the mean of a column or word has moved among the accepted samples.

    Attributes
    ----------
    column : str
        Its name, or else its position.
    deviations : float
        In the standard deviations of clean traffic. It is negative for a fall.

    Examples
    --------
    >>> Shift(column="amount", deviations=-2.5).deviations < 0
    True
    """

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
        The detector to watch.
    reference : samples, optional
        Unattacked traffic that the model never saw. A model from ``stockade harden --hide`` carries
        its own.
    false_alarm_rate : float
        The most that the chance may be of any alarm in `horizon` clean samples.
    horizon : int
        The number of samples for which `false_alarm_rate` holds.
    malicious : label, optional
        The model's malicious class. Needed unless its labels make that plain.
    threshold : float, optional
        Scores above it are flagged. By default the model's own verdicts count.
    random_state : int
        Seeds the ensemble, and the halving of the reference.
    benign : label or list of labels, optional
        In place of `malicious`: every other class is malicious, however many there are.

    Attributes
    ----------
    state : MonitorState
        The counts so far, such as `samples`, and `alarm_at`, the position that raised the alarm.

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

    state: MonitorState
    _model: Any
    _columns: Any
    _cusum: Cusum
    _files: StateFiles
    _signal: Signal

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
        benign: Any = None,
    ) -> None:
        if not (isinstance(false_alarm_rate, Real) and 0 < false_alarm_rate < 1):
            raise InputError(
                f"the false-alarm rate must be between 0 and 1, not {false_alarm_rate!r}"
            )
        if not (isinstance(horizon, Integral) and horizon >= 1):
            raise InputError(f"the horizon must be 1 sample or more, not {horizon}")
        if reference is not None:
            reference = with_columns(model, reference, column_names(reference))
        self._model, self._columns = model, column_names(reference)
        malicious = malicious_or_all_but(malicious, benign)
        parts, watched = hidden_parts(model), WatchedModel(model, malicious, threshold)
        carried = getattr(parts and parts.hiding, "reference_", None)
        if reference is None and carried is None:
            raise InputError(
                "this model does not know what clean traffic looks like; give unattacked samples "
                "that it never saw as the reference (--reference, or reference=)"
            )
        prepared = (kind.prepare(watched, reference, random_state) for kind in SIGNALS)
        with explaining_failure(reference):
            self._signal, unseen = next(filter(None, prepared))
            clean = ReferenceSummary(**carried or {}) if unseen is None else self._summary(unseen)
        self._cusum = Cusum.calibrated(clean.signals, clean.accepted, false_alarm_rate, horizon)
        window = OnsetWindow(np.zeros(len(clean.means)))
        self.state = MonitorState(self._signal.name, false_alarm_rate, int(horizon), clean, window)
        self._files = StateFiles()

    @property
    def alarm(self) -> bool:
        """Whether the alarm has risen. Once set, it stays set."""
        return self.state.alarm_at is not None

    @property
    def evidence(self) -> float:
        """How near the alarm is: it rises at 1."""
        return self.state.level / self._cusum.limit

    @property
    def suspects(self) -> list[Suspect]:
        """Up to 100 accepted samples that are most worth labelling, the most suspicious first."""
        return list(self.state.climb.suspects)

    @property
    def moved(self) -> list[Shift]:
        """The columns or words in which accepted samples have clearly moved, the furthest first."""
        window, clean = self.state.climb, self.state.reference
        if not window.accepted:
            return []
        gaps = window.sums / window.accepted - clean.means
        # A column that never varied in the reference may have, once in that many samples.
        spreads = np.maximum(
            clean.deviations, np.maximum(np.abs(gaps), 1e-12) / clean.accepted**0.5
        )
        spreads = np.where(clean.deviations > 0, spreads, np.maximum(spreads, clean.accepted**-0.5))
        sizes, names = gaps / spreads, self._signal.feature_names()
        least = _CLEARLY * (1 / window.accepted + 1 / clean.accepted) ** 0.5
        furthest = np.argsort(-np.abs(sizes), kind="stable")[:_SHIFTS]
        return [
            Shift(names[at] if names else str(at), float(sizes[at]))
            for at in furthest
            if abs(sizes[at]) > least
        ]

    def update(self, X: Any, names: Sequence[str] | None = None) -> bool:
        """Take the next samples of the stream. A batch that fails changes nothing.

        Parameters
        ----------
        X : samples
            As the model takes them. A data frame's columns are found by name.
        names : list of str, optional
            One for each sample, by which `suspects` names it.

        Returns
        -------
        bool
            Whether the alarm has risen, now or before.

        Examples
        --------
        >>> X = np.random.default_rng(0).random((1000, 8))
        >>> monitor = Monitor(lambda X: X.mean(axis=1), X[:900], threshold=0.6)
        >>> monitor.update(X[900:]), monitor.state.samples
        (False, 100)
        """
        if not isinstance(X, str | bytes) and not count_of(X):
            return self.alarm
        count = count_of(X := with_columns(self._model, X, self._columns))
        if names is not None and len(names) != count:
            raise InputError(f"there are {count} samples but {len(names)} names")
        with explaining_failure(X):
            accepted = self._signal.observe(X)
            if len(accepted.rows):
                self._accumulate(accepted, names)
        self.state.samples += count
        return self.alarm

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state, whole or not at all. It holds no sample's content.

        A file that holds another monitor's alarm, or that another has written since this one
        resumed or saved it, is refused with `InputError`.

        Parameters
        ----------
        path : str or path
            The state file, which `resume` reads.

        Examples
        --------
        >>> X = np.random.default_rng(0).random((900, 8))
        >>> monitor = Monitor(lambda X: X.mean(axis=1), X, threshold=0.6)
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     monitor.save(f"{folder}/watch.json")
        """
        self._files.write(path, self.state)

    def resume(self, path: str | PathLike[str]) -> "Monitor":
        """Go on from a saved state. The model, reference and settings must be the same.

        Parameters
        ----------
        path : str or path
            A file that `save` wrote.

        Returns
        -------
        Monitor
            This monitor.

        Examples
        --------
        >>> X = np.random.default_rng(0).random((900, 8))
        >>> first, second = (Monitor(lambda X: X.mean(axis=1), X, threshold=0.6) for _ in range(2))
        >>> first.update(X[:100])
        False
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     first.save(f"{folder}/watch.json")
        ...     second.resume(f"{folder}/watch.json").state.samples
        100
        """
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

    def _summary(self, reference: Any) -> ReferenceSummary:
        accepted = self._signal.observe(reference)
        if not len(accepted.rows):
            raise InputError("the model accepts none of the reference samples; give clean traffic")
        return ReferenceSummary.of(accepted.signals, self._signal.as_matrix(accepted.features))

    def _accumulate(self, accepted: AcceptedSamples, names: Sequence[str] | None) -> None:
        state, levels = self.state, self._cusum.levels(self.state.level, accepted.signals)
        fired = np.flatnonzero(levels >= self._cusum.limit)
        before_alarm = 0 if self.alarm else fired[0] if len(fired) else len(levels)
        # Until the alarm, the window starts anew wherever the sum is back at 0.
        zeros = np.flatnonzero(levels[:before_alarm] == 0)
        start = zeros[-1] + 1 if len(zeros) else 0
        state.climb = self._window_from(start, accepted, names)
        if len(fired) and not self.alarm:
            state.alarm_at = state.samples + int(accepted.rows[fired[0]])
        state.level = int(levels[-1])
        state.accepted += len(levels)
        state.signals += int(accepted.signals.sum())

    def _window_from(
        self, start: int, accepted: AcceptedSamples, names: Sequence[str] | None
    ) -> OnsetWindow:
        """The window of the accepted samples from `start` on. From 0, it extends the last one."""
        window = OnsetWindow(np.zeros_like(self.state.climb.sums)) if start else self.state.climb
        rest = np.arange(start, len(accepted.rows))
        if not len(rest):
            return window
        numbers = self._signal.as_matrix(take_rows(accepted.features, rest))
        sums = window.sums.copy()
        # Adding row by row gives the same last digits for any size of batch.
        if sparse.issparse(numbers):
            np.add.at(sums, numbers.indices, numbers.data)
        else:
            sums = np.cumsum(np.vstack([sums, numbers]), axis=0)[-1]
        hits = rest[accepted.signals[start:]]
        suspicions = accepted.suspicion[hits].round(9)
        best = np.argsort(-suspicions, kind="stable")[:_SUSPECTS]
        found = zip(accepted.rows[hits[best]].tolist(), suspicions[best].tolist(), strict=True)
        new = [
            Suspect(self.state.samples + row, suspicion, None if names is None else names[row])
            for row, suspicion in found
        ]
        suspects = sorted(window.suspects + new, key=lambda it: -it.suspicion)[:_SUSPECTS]
        return OnsetWindow(sums, window.accepted + len(rest), window.signals + len(hits), suspects)


def carry_reference(model: Any, reference: Any) -> None:
    """Store in a model with hidden features what clean traffic looks like, for `Monitor` to use."""
    parts = hidden_parts(model)
    assert parts is not None
    parts.hiding.reference_ = asdict(Monitor(model, reference).state.reference)
