"""The report of `monitor`: whether the alarm rose, on what evidence, and what to do next."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np

from stockade._util.formatting import counted, shortened
from stockade._util.privacy import masked
from stockade.monitoring.monitor import Monitor
from stockade.monitoring.signals import SIGNALS
from stockade.report import terminal
from stockade.report.blocks import Block, Bullets, Heading, Paragraph, Title
from stockade.report.disclosure import disclosed_alarm
from stockade.report.formatting import number, percent
from stockade.report.json import attributes

_FORMAT = 1
_SUSPECTS_SHOWN = 10
_LONGEST_NAME = 200
_MEANINGS = {signal.name: signal.meaning for signal in SIGNALS}


def headline(monitor: Monitor) -> str:
    """Whether the alarm rose, in one sentence."""
    state = monitor.state
    if state.alarm_at is None:
        return f"No alarm in {counted(state.samples, 'sample')}."
    return (
        f"ALARM at sample {state.alarm_at + 1:,} of {state.samples:,}: "
        "accepted samples look suspicious more often than in the reference."
    )


def as_text(monitor: Monitor, show_samples: bool = False) -> str:
    """What a monitor has seen, as far as it may be disclosed."""
    findings = _findings(monitor, show_samples) if monitor.alarm else _evidence(monitor)
    return terminal.as_text([Title(headline(monitor)), *_signal(monitor), *findings]) + "\n"


def as_json(
    monitor: Monitor,
    new_samples: int,
    notes: Sequence[str],
    error: str | None,
    show_samples: bool = False,
) -> str:
    """The monitor's record, as one line of JSON. docs/monitoring.md lists its keys."""
    state = monitor.state
    ranked, moved = disclosed_alarm(monitor, show_samples)
    suspects = [asdict(it) | {"suspicion": float(np.nan_to_num(it.suspicion))} for it in ranked]
    record = {
        "format": _FORMAT,
        "alarm": monitor.alarm,
        "alarm_at": state.alarm_at,
        "evidence": monitor.evidence,
        **attributes(state, "signal", "false_alarm_rate", "horizon", "samples"),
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


def _signal(monitor: Monitor) -> Iterator[Block]:
    state = monitor.state
    rates = [
        f"In the reference: {_rate(state.reference.accepted, state.reference.signals)}",
        f"In the stream: {_rate(state.accepted, state.signals)}",
    ]
    if monitor.alarm:
        rates.append(f"From the onset: {_rate(state.climb.accepted, state.climb.signals)}")
    yield Heading("The signal")
    yield Paragraph(f"Watched the {state.signal}: how often {_MEANINGS[state.signal]}.")
    yield Bullets(rates)
    yield Paragraph(
        f"On traffic like the reference, the chance of a false alarm in "
        f"{counted(state.horizon, 'sample')} is at most {state.false_alarm_rate * 100:g}%."
    )


def _evidence(monitor: Monitor) -> Iterator[Block]:
    yield Heading("The evidence")
    yield Paragraph(
        f"It stands at {int(monitor.evidence * 100)}% of what raises the alarm. That does not rule "
        "out an attack: one that is small or avoids this signal is missed."
    )


def _findings(monitor: Monitor, show_samples: bool) -> Iterator[Block]:
    suspects, moved = disclosed_alarm(monitor, show_samples)
    names = [it.name or f"sample {it.position + 1:,}" for it in suspects[:_SUSPECTS_SHOWN]]
    if suspects[_SUSPECTS_SHOWN:]:
        names.append(f"and {len(suspects) - _SUSPECTS_SHOWN} more, which --json and --out list")
    yield Heading(f"Most worth labelling{'' if show_samples else ' (--show-samples names them)'}")
    yield Bullets([shortened(name, _LONGEST_NAME) for name in names])

    shifts = [
        f"{shortened(it.column, _LONGEST_NAME)}: {'up' if it.deviations > 0 else 'down'} "
        f"{number(abs(it.deviations))}"
        for it in moved
    ]
    yield Heading("Columns or words that moved, in standard deviations of the reference")
    yield Bullets(shifts) if shifts else Paragraph("No single column or word has clearly moved.")

    yield Heading("What to do next")
    yield Paragraph(
        "Label those samples. If they are malicious, the model is being evaded: retrain it. If "
        "they are benign, the traffic has changed: give a newer reference. docs/monitoring.md "
        "shows both."
    )
