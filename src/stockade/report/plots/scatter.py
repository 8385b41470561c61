"""An attacker's probes over the data, written as SVG. matplotlib spends ten times the bytes."""

import numpy as np

from stockade.probing.result import AttackerOutcome, ProbeResult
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


def scatter_svg(probing: ProbeResult, outcome: AttackerOutcome) -> str:
    """One attacker's dots, on a scale that holds those of every model and attacker."""
    data, probes, attacks = probing.background, outcome.probes, outcome.attacks
    outcomes = [it for model in probing.models for it in model.outcomes]
    drawn = [data, *(dots for it in outcomes for dots in (it.probes, it.attacks))]
    places = np.vstack([dots.places for dots in drawn if dots])
    low, widths = places.min(axis=0), np.ptp(places, axis=0)
    scale = (_SIDE - 2 * _MARGIN) / np.where(widths > 0, widths, 1)

    layers = [(data, True), (data, False), (probes, False), (probes, True)]
    layers += [(attacks, True), (attacks, False)]
    paths = ""
    for key, (dots, benign) in zip(DOT_KEYS, layers, strict=True):
        if dots:
            pixels = (_MARGIN + (dots.places[dots.is_benign == benign] - low) * scale).round()
            # Tiny strokes, which round caps turn into dots.
            strokes = "".join(f"M{x:.0f} {_SIDE - y:.0f}h.1" for x, y in np.unique(pixels, axis=0))
            width = 6 if dots is data else 2.6
            paths += f'<path stroke="{key.colour}" stroke-width="{width}" d="{strokes}"/>'
    return f'<svg fill="none" viewBox="0 0 {_SIDE} {_SIDE}">{paths}</svg>'
