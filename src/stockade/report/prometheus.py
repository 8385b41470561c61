"""A monitor's figures in Prometheus's text format, for node_exporter's textfile collector."""

from collections.abc import Mapping

from stockade.monitoring.monitor import Monitor


def as_metrics(monitor: Monitor) -> str:
    """Only figures and the names of our own signals, and so nothing of any sample."""
    state = monitor.state
    signals = {name: it.signals for name, it in state.tallies.items()}
    families = [
        _family("alarm", "1 once the alarm has risen.", monitor.alarm),
        _family("shift", "1 once the traffic has shifted.", bool(monitor.shifted)),
        _family("evidence", "The evidence of each signal. The alarm rises at 1.", monitor.signals),
        _family("samples_total", "The samples counted.", state.samples),
        _family("accepted_total", "The samples that the model accepted.", state.accepted),
        _family("signals_total", "The samples that gave each signal.", signals),
    ]
    return "".join(families)


def _family(name: str, meaning: str, values: float | Mapping[str, float]) -> str:
    name, kind = f"stockade_monitor_{name}", "counter" if name.endswith("_total") else "gauge"
    if isinstance(values, Mapping):
        rows = [f'{name}{{signal="{signal}"}} {value:.15g}' for signal, value in values.items()]
    else:
        rows = [f"{name} {values:.15g}"]
    return "\n".join([f"# HELP {name} {meaning}", f"# TYPE {name} {kind}", *rows, ""])
