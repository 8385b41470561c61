"""What a monitor has seen, in words and as JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np

from stockade._util.formatting import counted
from stockade._util.privacy import masked
from stockade.monitoring.monitor import Monitor
from stockade.monitoring.signals import Disagreement, MarginDensity
from stockade.report.disclosure import disclosed_alarm
from stockade.report.formatting import inert, number, percent, shortened

_FORMAT = 1
_SUSPECTS_SHOWN = 10
_LONGEST_NAME = 200
_MEANINGS = {
    Disagreement.signal: "the model accepts a sample that its hidden part flags",
    MarginDensity.signal: "the model accepts a sample on which its imitators are split",
}


def headline(monitor: Monitor) -> str:
    state = monitor.state
    if state.alarm_at is None:
        return f"No alarm in {counted(state.samples, 'sample')}."
    return (
        f"ALARM at sample {state.alarm_at + 1:,} of {state.samples:,}: "
        "accepted samples look suspicious more often than in the reference."
    )


def as_text(monitor: Monitor, show_samples: bool = False) -> str:
    findings = _findings(monitor, show_samples) if monitor.alarm else _caveat(monitor)
    return "\n".join((headline(monitor), "", *_watched(monitor), "", *findings)) + "\n"


def as_json(
    monitor: Monitor,
    new_samples: int,
    notes: Sequence[str],
    error: str | None,
    show_samples: bool = False,
) -> str:
    state = monitor.state
    ranked, moved = disclosed_alarm(monitor, show_samples)
    suspects = [asdict(it) | {"suspicion": float(np.nan_to_num(it.suspicion))} for it in ranked]
    record = {
        "format": _FORMAT,
        "alarm": monitor.alarm,
        "alarm_at": state.alarm_at,
        "evidence": monitor.evidence,
        "signal": state.signal,
        "false_alarm_rate": state.false_alarm_rate,
        "horizon": state.horizon,
        "samples": state.samples,
        "new_samples": new_samples,
        "reference": _counts(state.reference.accepted, state.reference.signals),
        "stream": _counts(state.accepted, state.signals),
        "suspects": suspects if monitor.alarm else [],
        "moved": [asdict(shift) for shift in moved if monitor.alarm],
        "notes": list(notes),
        "error": error if show_samples else error and masked(error),
    }
    return json.dumps(record, allow_nan=False) + "\n"


def _counts(accepted: int, signals: int) -> dict[str, float | None]:
    rate = signals / accepted if accepted else None
    return {"accepted": accepted, "signals": signals, "rate": rate}


def _rate(accepted: int, signals: int) -> str:
    if not accepted:
        return "the model has accepted no sample"
    return f"{percent(signals / accepted)} ({signals:,} of {counted(accepted, 'accepted sample')})"


def _watched(monitor: Monitor) -> Iterator[str]:
    state = monitor.state
    yield f"Watched the {state.signal}: how often {_MEANINGS[state.signal]}."
    yield f"  In the reference: {_rate(state.reference.accepted, state.reference.signals)}"
    yield f"  In the stream:    {_rate(state.accepted, state.signals)}"
    if monitor.alarm:
        yield f"  From the onset:   {_rate(state.climb.accepted, state.climb.signals)}"
    yield (
        f"On traffic like the reference, the chance of a false alarm in "
        f"{counted(state.horizon, 'sample')} is at most {state.false_alarm_rate * 100:g}%."
    )


def _caveat(monitor: Monitor) -> Iterator[str]:
    yield f"The evidence stands at {int(monitor.evidence * 100)}% of what raises the alarm."
    yield "That does not rule out an attack: one that is small or avoids this signal is missed."


def _findings(monitor: Monitor, show_samples: bool) -> Iterator[str]:
    suspects, moved = disclosed_alarm(monitor, show_samples)
    yield f"Most worth labelling{'' if show_samples else ' (--show-samples names them)'}:"
    for suspect in suspects[:_SUSPECTS_SHOWN]:
        yield f"  {_name(suspect.name or f'sample {suspect.position + 1:,}')}"
    if len(suspects) > _SUSPECTS_SHOWN:
        yield f"  and {len(suspects) - _SUSPECTS_SHOWN} more, which --json and --out list"
    yield ""
    if moved:
        yield "Columns or words that moved, in standard deviations of the reference:"
        for shift in moved:
            direction = "up" if shift.deviations > 0 else "down"
            yield f"  {_name(shift.column)}: {direction} {number(abs(shift.deviations))}"
    else:
        yield "No single column or word has clearly moved."
    yield ""
    yield "Next, label those samples. If they are malicious, the model is being evaded: retrain it."
    yield "If they are benign, the traffic has changed: give a newer reference."
    yield "docs/monitoring.md shows both."


def _name(text: str) -> str:
    return shortened(inert(text), _LONGEST_NAME)
