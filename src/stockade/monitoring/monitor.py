"""Watches unlabelled traffic for the signs of evasion."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np

from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.detectors.pipeline.parts import FeatureCache, objects_in
from stockade.monitoring.alarm import Alarm
from stockade.monitoring.baseline import carried_by, learnt_from
from stockade.monitoring.findings import AlarmFindings
from stockade.monitoring.judging import Judge
from stockade.monitoring.moments import Moments, Shift
from stockade.monitoring.reference import Reference, ScoredBatch
from stockade.monitoring.signals.base import Signal, SignalWithFeatures
from stockade.monitoring.state import MonitorState, Suspect
from stockade.monitoring.state_files import StateFiles, read_state
from stockade.monitoring.watched_model import WatchedModel, explaining_failure, with_columns
from stockade.samples.containers import column_names, count_of
from stockade.samples.labels import malicious_or_all_but
from stockade.threat.model import ThreatModel


class Monitor:
    """Raises an alarm when the traffic shows signs of evasion more often than clean traffic does.

    It watches several signals under one promise on false alarms: a second model that has learnt
    this one's evasions, a pile-up of scores under the threshold, probing, and either the hidden
    model's disagreement or the margin density. A plain shift in the traffic is reported apart.
    Memory does not grow with the stream, and batch sizes change nothing.

    Parameters
    ----------
    model : fitted estimator, pipeline or booster, or a function
        The detector to watch.
    reference : samples, optional
        Unattacked traffic that the model never saw. A model from `harden` carries what it needs.
    false_alarm_rate : float
        The most that the chance may be of any alarm in `horizon` clean samples.
    horizon : int
        The number of samples for which `false_alarm_rate` holds.
    malicious : label, optional
        The model's malicious class. Needed unless its labels make that plain.
    threshold : float, optional
        Scores above it are flagged. By default the model's own verdicts count.
    random_state : int
        Seeds the halving of the reference, and all that is learnt from it.
    benign : label or list of labels, optional
        In place of `malicious`: every other class is malicious, however many there are.
    threat : ThreatModel, optional
        What the attacker may change, in the evasions that the second model learns from. By default
        anything. It takes a `reference`.

    Attributes
    ----------
    state : MonitorState
        The counts so far, such as `samples`; and `alarm_at` and `signal`, the position and the
        signal that raised the alarm.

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
    _judge: Judge
    _alarm: Alarm
    _words: set[str]
    _files: StateFiles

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
        threat: ThreatModel | None = None,
    ) -> None:
        if not (isinstance(false_alarm_rate, Real) and 0 < false_alarm_rate < 1):
            raise InputError(
                f"the false-alarm rate must be between 0 and 1, not {false_alarm_rate!r}"
            )
        if not (isinstance(horizon, Integral) and horizon >= 1):
            raise InputError(f"the horizon must be 1 sample or more, not {horizon}")
        if reference is not None:
            reference = with_columns(model, reference, column_names(reference))
        elif threat is not None:
            raise InputError("evasions under a threat model are learnt from a reference; give one")
        self._model, self._columns, self._words = model, column_names(reference), set()
        watched = WatchedModel(model, malicious_or_all_but(malicious, benign), threshold)
        if reference is None:
            baseline, signals = carried_by(watched)
        else:
            with explaining_failure(reference):
                clean = Reference(watched, reference, threat, random_state)
                baseline, signals, self._words = *learnt_from(clean), set(clean.words())
        if not signals:
            raise InputError(
                "this model does not know what clean traffic looks like; give unattacked samples "
                "that it never saw as the reference (--reference, or reference=)"
            )
        cut = baseline.threshold if baseline and baseline.follows_scores else None
        self._judge = Judge(watched, cut)
        self._alarm = Alarm(baseline, signals, float(false_alarm_rate), int(horizon))
        self.state, self._files = self._alarm.first_state(), StateFiles()

    @property
    def alarm(self) -> bool:
        """Whether the alarm has risen. Once set, it stays set."""
        return self.state.alarm_at is not None

    @property
    def evidence(self) -> float:
        """How near the alarm is: it rises at 1."""
        return max(self.signals.values())

    @property
    def signals(self) -> dict[str, float]:
        """The evidence of each signal that is watched."""
        return {name: tally.evidence for name, tally in self.state.tallies.items()}

    @property
    def finding(self) -> str | None:
        """What happened and what to do, in words; None if there is neither an alarm nor a shift."""
        return findings_of(self).in_words()

    @property
    def suspects(self) -> list[Suspect]:
        """Up to 100 samples that are most worth labelling, the most suspicious first."""
        return list(self.state.tallies[self.state.signal].window.suspects)

    @property
    def moved(self) -> list[Shift]:
        """The columns or words in which the suspects differ most from clean, accepted samples."""
        signal = signals_of(self)[self.state.signal]
        if isinstance(signal, SignalWithFeatures):
            return self._shifts(signal.moments, signal.feature_names())
        assert self._alarm.baseline is not None
        return self._shifts(self._alarm.baseline.accepted, self._trait_names)

    @property
    def used(self) -> list[Shift]:
        """Those in which they differ most from flagged samples: what an attacker has changed."""
        signal, baseline = signals_of(self)[self.state.signal], self._alarm.baseline
        if baseline is None or isinstance(signal, SignalWithFeatures):
            return []
        return self._shifts(baseline.flagged, self._trait_names)

    @property
    def shifted(self) -> dict[str, str]:
        """Where most accepted samples have gone "up" or "down". A shift is no alarm."""
        baseline, test, tally = self._alarm.baseline, self._alarm.shift_test, self.state.shift
        if not (baseline and test and tally):
            return {}
        names, order = baseline.profile.number_names(), np.argsort(-tally.peaks, kind="stable")
        fired = order[tally.peaks[order] >= test.limit].tolist()
        return {names[at % len(names)]: "up" if at >= len(names) else "down" for at in fired}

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
        baseline, features = self._alarm.baseline, FeatureCache()
        with explaining_failure(X):
            judged = self._judge(X, features)
            batch = ScoredBatch(X, *judged, features, baseline.profile if baseline else None)
            self.state = self._alarm.after(self.state, batch, names)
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
        if (state := self._alarm.adopted(saved := read_state(path))) is None:
            raise InputError(
                f"{path} was saved with another model, reference or false-alarm rate; "
                "give those again, or start a new file"
            )
        self.state = state
        self._files.adopt(path, saved)
        return self

    def __repr__(self) -> str:
        state = self.state
        outcome = f"alarm at sample {state.alarm_at}" if self.alarm else "no alarm"
        return f"<Monitor of {len(state.tallies)} signals: {state.samples:,} samples, {outcome}>"

    def _shifts(self, moments: Moments, names: list[str] | None) -> list[Shift]:
        window = self.state.tallies[self.state.signal].window
        return moments.shifts(window.sums, window.summed, names)

    @cached_property
    def _trait_names(self) -> list[str]:
        assert self._alarm.baseline is not None
        return self._alarm.baseline.profile.trait_names({*self._words, *_words_in(self._model)})


def signals_of(monitor: Monitor) -> dict[str, Signal]:
    return {name: signal for name, (signal, _) in monitor._alarm.tests.items()}


def findings_of(monitor: Monitor) -> AlarmFindings:
    state, signal = monitor.state, signals_of(monitor)[monitor.state.signal]
    moved, used, baseline = monitor.moved, monitor.used, monitor._alarm.baseline
    categories = baseline.profile.columns.category_names if baseline else []
    return AlarmFindings(
        monitor.alarm,
        signal.name,
        signal.meaning,
        signal.rate.signals[0] / signal.rate.trials,
        state.tallies[signal.name].window,
        monitor.suspects,
        moved,
        used,
        state.shift.fired_at if state.shift else None,
        monitor.shifted,
        any(it.column in categories for it in (*used, *moved)),
    )


def _words_in(model: Any) -> Iterator[str]:
    for part in objects_in(model):
        yield from (
            it for it in getattr(part, "__dict__", {}).get("vocabulary_", ()) if isinstance(it, str)
        )
