"""An alarm or a shift, in sentences that someone on call can act on."""

from collections.abc import Mapping, Sequence

from stockade._util.formatting import joined, shortened
from stockade.monitoring.moments import Shift
from stockade.monitoring.signals import SIGNALS
from stockade.monitoring.signals.base import CleanRate
from stockade.monitoring.state import MonitorState, Suspect

_NAMED, _LONGEST = 3, 80


def alarm_in_words(
    state: MonitorState,
    clean_rates: Mapping[str, CleanRate],
    suspects: Sequence[Suspect],
    used: Sequence[Shift],
    moved: Sequence[Shift],
) -> str:
    name, window = state.signal, state.tallies[state.signal].window
    meaning = next(it.meaning for it in SIGNALS if it.name == name)
    usual = window.trials * clean_rates[name].signals[0] / clean_rates[name].trials
    sentences = [
        f"Signal: {name}. Of the {window.trials:,} samples counted since the onset, "
        f"{window.signals:,} {meaning}, where clean traffic would give "
        f"{f'about {usual:,.0f}' if usual >= 1 else 'hardly any'}."
    ]
    if used or moved:
        others = "the samples that the model flags" if used else "clean traffic"
        sentences.append(f"Compared with {others}, they have {_changes(used or moved)}.")
    names = [it.name or f"sample {it.position + 1:,}" for it in suspects[:_NAMED]]
    first = "; ".join(shortened(it, _LONGEST) for it in names)
    return " ".join([*sentences, f"Check these first: {first}. If they are malicious, retrain."])


def shift_in_words(state: MonitorState, shifted: Sequence[Shift]) -> str:
    assert state.shift and state.shift.fired_at is not None
    return (
        f"The traffic shifted by sample {state.shift.fired_at + 1:,}: most accepted samples have "
        f"{_changes(shifted)} than in the reference. Some signals rest while that lasts. Label a "
        "few accepted samples, and if they are benign, give a newer reference."
    )


def _changes(shifts: Sequence[Shift]) -> str:
    """Such as "more 'meeting' and less 'pills'"."""

    def one(shift: Shift) -> str:
        name = shortened(shift.column, _LONGEST)
        is_style = name.startswith("(") and name.endswith(")")
        return f"{'more' if shift.deviations > 0 else 'less'} {name[1:-1] if is_style else repr(name)}"

    return joined(map(one, shifts[: 2 * _NAMED]))
