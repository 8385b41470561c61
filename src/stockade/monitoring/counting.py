"""Adds a batch to the tallies, so that the size of the batches makes no difference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade.monitoring.cusum import Cusum
from stockade.monitoring.shifts import ShiftTest
from stockade.monitoring.signals.base import Trials
from stockade.monitoring.state import STRETCHES, OnsetWindow, ShiftTally, Suspect, Tally

_SUSPECTS = 100


@dataclass(frozen=True)
class StreamSpan:
    """Where a batch lies in the stream, and the `names` of its samples.

    A history's stretches were `old_stretch` samples long before it.
    """

    start: int
    count: int
    names: Sequence[str] | None
    old_stretch: int

    @property
    def stretch(self) -> int:
        needed = -(-(self.start + self.count) // STRETCHES)
        return max(self.old_stretch, 1 << (needed - 1).bit_length())

    def recorded(self, history: Floats, rows: Ints, evidence: Floats) -> Floats:
        """A history with the evidence at these rows."""
        stretch, merged = self.stretch, history.copy()
        if stretch > self.old_stretch:
            merged[:] = 0
            np.maximum.at(merged, np.arange(STRETCHES) * self.old_stretch // stretch, history)
        np.maximum.at(merged, (self.start + rows) // stretch, evidence.round(3))
        return merged


def with_trials(
    tally: Tally, trials: Trials, cusum: Cusum, span: StreamSpan, features: Callable[[Ints], Any]
) -> Tally:
    """The tally after these trials. `features` gives those of some rows of the batch."""
    levels, fired_at = cusum.levels(tally.level, trials.grades), tally.fired_at
    calm = 0 if fired_at is not None else len(levels)
    if calm and levels.max() >= cusum.limit:
        calm = int((levels >= cusum.limit).argmax())
        fired_at = span.start + int(trials.rows[calm])
    # Until it fires, the window starts anew wherever the sum is back at 0.
    zeros = np.flatnonzero(levels[:calm] == 0)
    window, first = (OnsetWindow(), zeros[-1] + 1) if len(zeros) else (tally.window, 0)
    # A sample that is no trial, such as a flagged one, leaves the evidence as it was.
    rows = np.arange(span.count)
    held = np.append(tally.level, levels)[trials.rows.searchsorted(rows, "right")]
    return replace(
        tally,
        trials=tally.trials + len(levels),
        signals=tally.signals + int(np.count_nonzero(trials.grades)),
        level=int(levels[-1]) if len(levels) else tally.level,
        fired_at=fired_at,
        window=_extended(window, Trials._make(it[first:] for it in trials), span, features),
        history=span.recorded(tally.history, rows, held / cusum.limit),
    )


def with_shifts(
    tally: ShiftTally, test: ShiftTest, numbers: Floats, counts: Bools, span: StreamSpan
) -> tuple[ShiftTally, Floats]:
    """The tally after the rows that count, and the evidence of a shift after every row."""
    levels, peaks, fired_at = tally.levels.copy(), tally.peaks.copy(), tally.fired_at
    evidence = test.run(numbers, counts, levels, peaks) / test.limit
    if fired_at is None and evidence.max() >= 1:
        fired_at = span.start + int((evidence >= 1).argmax())
    history = span.recorded(tally.history, np.arange(span.count), evidence)
    return ShiftTally(levels, peaks, fired_at, history), evidence


def _extended(
    window: OnsetWindow, trials: Trials, span: StreamSpan, features: Callable[[Ints], Any]
) -> OnsetWindow:
    is_signal = trials.grades > 0
    rows, suspicions = trials.rows[is_signal], trials.suspicion[is_signal].round(9)
    if not len(rows):
        return replace(window, trials=window.trials + len(trials.rows))
    numbers = features(rows)
    sums = window.sums.copy() if window.summed else np.zeros(numbers.shape[1])
    # Adding row by row gives the same last digits for any size of batch.
    if sparse.issparse(numbers):
        np.add.at(sums, numbers.indices, numbers.data)
    else:
        sums = np.cumsum(np.vstack([sums, numbers]), axis=0)[-1]
    best = np.argsort(-suspicions, kind="stable")[:_SUSPECTS]
    new = [
        Suspect(span.start + row, suspicion, None if span.names is None else span.names[row])
        for row, suspicion in zip(rows[best].tolist(), suspicions[best].tolist(), strict=True)
    ]
    suspects = sorted(window.suspects + new, key=lambda it: -it.suspicion)[:_SUSPECTS]
    counts = window.trials + len(trials.rows), window.signals + len(rows)
    return OnsetWindow(*counts, suspects, window.summed + len(rows), sums)
