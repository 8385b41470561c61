"""A monitor's figures in Prometheus's text format, for node_exporter's textfile collector."""

from collections.abc import Mapping
from functools import partial

from stockade.monitoring.monitor import Monitor

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def as_metrics(monitor: Monitor, name: str) -> str:
    """Figures, with nothing of any sample. The `name` tells them from another monitor's."""
    state, family = monitor.state, partial(_family, f'monitor="{name.translate(_ESCAPES)}"')
    signals = {signal: it.signals for signal, it in state.tallies.items()}
    families = [
        family("alarm", "1 once the alarm has risen.", monitor.alarm),
        family("shift", "1 once the traffic has shifted.", bool(monitor.shifted)),
        family("evidence", "The evidence of each signal. The alarm rises at 1.", monitor.signals),
        family("samples_total", "The samples counted.", state.samples),
        family("accepted_total", "The samples that the model accepted.", state.accepted),
        family("signals_total", "The samples that gave each signal.", signals),
    ]
    return "".join(families)


def _family(label: str, name: str, meaning: str, values: float | Mapping[str, float]) -> str:
    name, kind = f"stockade_monitor_{name}", "counter" if name.endswith("_total") else "gauge"
    if isinstance(values, Mapping):
        rows = [f'{name}{{{label},signal="{it}"}} {value:.15g}' for it, value in values.items()]
    else:
        rows = [f"{name}{{{label}}} {values:.15g}"]
    return "\n".join([f"# HELP {name} {meaning}", f"# TYPE {name} {kind}", *rows, ""])
