"""An attacker's probes over the data, written as SVG. matplotlib spends ten times the bytes."""

import numpy as np

from stockade._util.arrays import Floats
from stockade.probing.result import AttackerOutcome, Dots, ProbeResult
from stockade.report.blocks import Key

_SIDE, _MARGIN = 200, 6
# In the order of drawing.
DOT_KEYS = (
    Key("benign data", "#a9d3ee"),
    Key("malicious data", "#f3bf9b"),
    Key("rejected probe", "#8b949e"),
    Key("accepted probe", "#009e73"),
    Key("accepted attack", "#1c2128"),
    Key("rejected attack", "#cf222e"),
)


class Scatter:
    """Draws the dots of every model and attacker on one scale."""

    def __init__(self, probing: ProbeResult) -> None:
        self._data = probing.background
        outcomes = [it for model in probing.models for it in model.outcomes]
        drawn = [self._data, *(dots for it in outcomes for dots in (it.probes, it.attacks))]
        places = np.vstack([dots.places for dots in drawn if dots])
        self._low, widths = places.min(axis=0), np.ptp(places, axis=0)
        self._scale: Floats = (_SIDE - 2 * _MARGIN) / np.where(widths > 0, widths, 1)

    def svg(self, outcome: AttackerOutcome) -> str:
        data, probes, attacks = self._data, outcome.probes, outcome.attacks
        layers = [(data, True), (data, False), (probes, False), (probes, True)]
        layers += [(attacks, True), (attacks, False)]
        paths = "".join(
            f'<path stroke="{key.colour}" stroke-width="{6 if dots is data else 2.6}" '
            f'd="{self._path(dots, benign)}"/>'
            for key, (dots, benign) in zip(DOT_KEYS, layers, strict=True)
            if dots
        )
        return f'<svg fill="none" viewBox="0 0 {_SIDE} {_SIDE}">{paths}</svg>'

    def _path(self, dots: Dots, benign: bool) -> str:
        """Tiny strokes, which round caps turn into dots."""
        places = dots.places[dots.is_benign == benign]
        pixels = np.unique((_MARGIN + (places - self._low) * self._scale).round(), axis=0)
        return "".join(f"M{x:.0f} {_SIDE - y:.0f}h.1" for x, y in pixels)
