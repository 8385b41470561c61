"""Several signals under one promise on false alarms, beside a test for plain shifts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from stockade._util.arrays import Ints
from stockade._util.errors import InputError
from stockade.monitoring.baseline import CleanTraffic
from stockade.monitoring.counting import StreamSpan, with_shifts, with_trials
from stockade.monitoring.cusum import Cusum
from stockade.monitoring.reference import ScoredBatch
from stockade.monitoring.shifts import ShiftTest
from stockade.monitoring.signals.base import Signal, SignalWithFeatures
from stockade.monitoring.state import STRETCHES, MonitorState, ShiftTally, Tally, identity_of

# Once the evidence of a shift is this high, only signals that are telling count.
_SHIFTING = 0.3


class Alarm:
    """Takes a state from one batch to the next. The signals share the false-alarm rate evenly."""

    def __init__(
        self, baseline: CleanTraffic | None, signals: list[Signal], rate: float, horizon: int
    ) -> None:
        self.baseline, self._rate, self._horizon = baseline, rate, horizon
        self.shift_test = ShiftTest(baseline.tails, rate, horizon) if baseline else None
        self.tests: dict[str, tuple[Signal, Cusum]] = {}
        for signal in signals:
            try:
                self.tests[signal.name] = signal, signal.cusum(rate / len(signals), horizon)
            except InputError:
                # The first must work. The others learn from fewer samples, and can be done without.
                if not self.tests:
                    raise

    def first_state(self) -> MonitorState:
        identity, tallies, shift = {}, {}, None
        for name, (signal, cusum) in self.tests.items():
            tallies[name] = Tally(signal.first_memory(), limit=cusum.limit)
            if isinstance(signal, SignalWithFeatures):
                rate = signal.rate
                identity[name] = identity_of(rate.trials, rate.signals[0], signal.moments.means)
        if baseline := self.baseline:
            identity["scores"] = [float(baseline.threshold), *baseline.scores]
            shift = ShiftTally(*np.zeros((2, len(baseline.tails.counts)), np.int64))
        return MonitorState(self._rate, self._horizon, identity, tallies, shift)

    def adopted(self, saved: MonitorState) -> MonitorState | None:
        """A saved state, ready to go on from. None if it is of another model or reference."""
        first = self.first_state()
        settings = [(it.false_alarm_rate, it.horizon) for it in (saved, first)]
        is_same = all(
            len(own := first.identity.get(name, [])) == len(figures) and np.allclose(own, figures)
            for name, figures in saved.identity.items()
        )
        if not (
            is_same and settings[0] == settings[1] and saved.tallies.keys() <= first.tallies.keys()
        ):
            return None
        tallies = first.tallies
        for name, old in saved.tallies.items():
            new, shapes = tallies[name], (old.memory.shape, old.history.shape)
            if shapes != (new.memory.shape, (STRETCHES,)):
                return None
            # With more signals each has a higher limit. The evidence stays as it was.
            level, memory = old.level * new.limit // old.limit, old.memory.astype(new.memory.dtype)
            tallies[name] = replace(old, level=level, limit=new.limit, memory=memory)
        return replace(
            saved, identity=first.identity, tallies=tallies, shift=saved.shift or first.shift
        )

    def after(
        self, state: MonitorState, batch: ScoredBatch, names: Sequence[str] | None
    ) -> MonitorState:
        """The state after this batch. The one given is left as it is."""
        span = StreamSpan(state.samples, len(batch.scores), names, state.stretch)
        memories = {name: it.memory.copy() for name, it in state.tallies.items()}
        seen = {name: it.observe(batch, memories[name]) for name, (it, _) in self.tests.items()}
        shift, is_calm = state.shift, np.ones(span.count, bool)
        if shift and self.shift_test:
            # What is known for an attack is no shift, however much of the traffic it is.
            counts = ~batch.flagged
            for trials in seen.values():
                counts[trials.rows[trials.is_telling]] = False
            numbers = batch.described.numbers
            shift, evidence = with_shifts(shift, self.shift_test, numbers, counts, span)
            is_calm = evidence < _SHIFTING
        tallies = {}
        for name, (signal, cusum) in self.tests.items():
            trials, tally = seen[name], replace(state.tallies[name], memory=memories[name])
            trials = trials._replace(
                grades=trials.grades * (trials.is_telling | is_calm[trials.rows])
            )
            tallies[name] = with_trials(
                tally, trials, cusum, span, partial(self._features, signal, batch)
            )
        return replace(
            state,
            tallies=tallies,
            shift=shift,
            samples=span.start + span.count,
            accepted=state.accepted + len(batch.accepted),
            stretch=span.stretch,
        )

    def _features(self, signal: Signal, batch: ScoredBatch, rows: Ints) -> Any:
        """Coarse ones, since the state has their sum, and that is often of a single suspect."""
        if isinstance(signal, SignalWithFeatures):
            return signal.moments.coarsened(signal.features(batch, rows))
        assert self.baseline is not None
        return self.baseline.accepted.coarsened(self.baseline.profile.traits(batch.described, rows))
