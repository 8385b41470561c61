"""The report of `monitor`: whether the alarm rose, on what evidence, and what to do next."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from stockade._util.formatting import counted, shortened
from stockade._util.privacy import masked
from stockade.monitoring.findings import AlarmFindings
from stockade.monitoring.moments import Shift
from stockade.monitoring.monitor import Monitor, findings_of, signals_of
from stockade.monitoring.signals.near_copies import NearCopies
from stockade.report import html, terminal
from stockade.report.blocks import (
    Block,
    Bullets,
    Heading,
    Key,
    Paragraph,
    Plot,
    Row,
    Span,
    Table,
    Title,
)
from stockade.report.disclosure import disclosed_findings
from stockade.report.formatting import number, percent
from stockade.report.json import attributes
from stockade.report.plots.evidence import HIGHEST, draw_evidence
from stockade.report.plots.svg import drawings, model_keys

_FORMAT = 1
_SUSPECTS_SHOWN = 10
_LONGEST_NAME = 200
# A reference of 1,500 samples, half of them benign, leaves about so many to measure rates on.
_FEW_CLEAN_SAMPLES = 350
_HOW_TO_READ = (
    "Reference and stream are the shares of accepted samples that gave each signal; for probing, "
    "of all samples. Evidence grows while a signal is too frequent, and fades otherwise. The alarm "
    "rises when any reaches 100%, and stays set."
)


def headline(monitor: Monitor) -> str:
    """Whether the alarm rose, in one sentence."""
    state = monitor.state
    if state.alarm_at is None:
        shift = ", but the traffic has shifted" if monitor.shifted else ""
        return f"No alarm in {counted(state.samples, 'sample')}{shift}."
    return f"ALARM at sample {state.alarm_at + 1:,} of {state.samples:,}: signs of evasion."


def as_text(monitor: Monitor, show_samples: bool = False) -> str:
    """What a monitor has seen, as far as it may be disclosed."""
    return terminal.as_text(list(_blocks(monitor, show_samples))) + "\n"


def as_page(monitor: Monitor, show_samples: bool = False) -> str:
    return html.as_page(_blocks(monitor, show_samples))


def as_json(
    monitor: Monitor,
    new_samples: int,
    notes: Sequence[str],
    error: str | None,
    show_samples: bool = False,
) -> str:
    """The monitor's record, as one line of JSON. docs/command.md lists its keys."""
    state, found = monitor.state, disclosed_findings(findings_of(monitor), show_samples)
    signals = {name: _figures(monitor, name) for name in state.tallies}
    suspects = [
        asdict(it) | {"suspicion": float(np.nan_to_num(it.suspicion))} for it in found.suspects
    ]
    record = {
        "format": _FORMAT,
        "alarm": monitor.alarm,
        "alarm_at": state.alarm_at,
        "finding": found.in_words(),
        **attributes(state, "signal", "false_alarm_rate", "horizon", "samples"),
        "new_samples": new_samples,
        **signals[state.signal],
        "evidence": monitor.evidence,
        "signals": signals,
        "suspects": suspects if monitor.alarm else [],
        "moved": [asdict(it) for it in found.moved if monitor.alarm],
        "used": [asdict(it) for it in found.used if monitor.alarm],
        "shifted_at": found.shifted_at,
        "shifted": found.shifted,
        "notes": list(notes),
        "error": error if show_samples else error and masked(error),
    }
    return json.dumps(record, allow_nan=False) + "\n"


def _figures(monitor: Monitor, name: str) -> dict[str, Any]:
    def counts(trials: int, signals: int) -> dict[str, float | None]:
        return {
            "accepted": trials,
            "signals": signals,
            "rate": signals / trials if trials else None,
        }

    clean, tally = signals_of(monitor)[name].rate, monitor.state.tallies[name]
    return {
        "evidence": tally.evidence,
        "reference": counts(clean.trials, clean.signals[0]),
        "stream": counts(tally.trials, tally.signals),
    }


def _blocks(monitor: Monitor, show_samples: bool) -> Iterator[Block]:
    found = disclosed_findings(findings_of(monitor), show_samples)
    yield Title(headline(monitor))
    for sentences in filter(None, (found.alarm_in_words(), found.shift_in_words())):
        yield Paragraph(sentences, "lead")
    yield from _evidence(monitor)
    if monitor.alarm:
        yield from _details(found, show_samples)


def _evidence(monitor: Monitor) -> Iterator[Block]:
    state, rows = monitor.state, []
    yield Heading("The evidence")
    if state.samples:
        shift = [Key("shift (no alarm)", mark="dashed")] if state.shift else []
        yield Plot(
            "Each signal's evidence over time. The table below gives the latest.",
            drawings(partial(draw_evidence, state), "evidence"),
            legend=[*model_keys(state.tallies), *shift],
            caption=[f"The plot shows anything above {HIGHEST:.0%} as {HIGHEST:.0%}."],
        )
    for name, signal in signals_of(monitor).items():
        figures = _figures(monitor, name)
        rates = (figures[it]["rate"] for it in ("reference", "stream"))
        clean, seen = ("-" if it is None else percent(it) for it in rates)
        # Its test allows for this share, though most references hold far fewer near copies.
        clean = f"up to {clean}" if isinstance(signal, NearCopies) else clean
        cells = [clean, seen, f"{int(figures['evidence'] * 100):,}%"]
        rows.append(Row(name.capitalize(), cells, note=f"Samples that {signal.meaning}"))
    yield Table(["Reference", "Stream", "Evidence"], [("", rows)])
    yield Paragraph(_HOW_TO_READ, "muted")
    promise = (
        f"On traffic like the reference, the chance of a false alarm in "
        f"{counted(state.horizon, 'sample')} is at most {state.false_alarm_rate * 100:g}%."
    )
    caveat = " Silence does not rule out an attack that is small, or that avoids these signals."
    yield Paragraph(promise + ("" if monitor.alarm else caveat))
    fewest = min(it.rate.trials for it in signals_of(monitor).values())
    if fewest < _FEW_CLEAN_SAMPLES and not monitor.alarm:
        yield Paragraph(
            f"The reference's rates rest on only {counted(fewest, 'accepted sample')}, so even a "
            "heavy attack may go unheard. Give a larger reference: 1,500 samples or more."
        )


def _details(found: AlarmFindings, show_samples: bool) -> Iterator[Block]:
    suspects = found.suspects
    names = [it.name or f"sample {it.position + 1:,}" for it in suspects[:_SUSPECTS_SHOWN]]
    if suspects[_SUSPECTS_SHOWN:]:
        names.append(f"and {len(suspects) - _SUSPECTS_SHOWN} more, which the JSON lists")
    yield Heading("Most worth labelling")
    yield Bullets([shortened(name, _LONGEST_NAME) for name in names])
    if not show_samples:
        yield Paragraph([Span("--show-samples", "code"), " names them."], "muted")
    if found.used:
        yield Heading("How they differ from flagged samples, in standard deviations")
        yield _shifts(found.used)
    yield Heading("How they differ from clean traffic, in standard deviations")
    yield _shifts(found.moved) if found.moved else Paragraph("In no single column or word.")
    yield Heading("What to do next")
    yield Paragraph(
        "Label those samples. If they are malicious, the model is being evaded: retrain it. If "
        "they are benign, the traffic has changed: give a newer reference. docs/monitoring.md "
        "shows both."
    )


def _shifts(shifts: Sequence[Shift]) -> Block:
    return Bullets(
        [
            f"{shortened(it.column, _LONGEST_NAME)}: {'up' if it.deviations > 0 else 'down'} "
            f"{number(abs(it.deviations))}"
            for it in shifts
        ]
    )
