"""A monitor's evidence over time, drawn with matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade.report.plots.svg import colour, in_percent

# Evidence keeps rising after the alarm, which would flatten all that led to it.
_HIGHEST = 1.5


def draw_evidence(histories: Sequence[Floats], stretch: int, samples: int, figure: Any) -> None:
    """One line for each history, whose entries are `stretch` samples apart."""
    ax = figure.subplots()
    edges = np.append(np.arange(0, samples, stretch), samples)
    for position, history in enumerate(histories):
        heights = np.minimum(history[: len(edges) - 1], _HIGHEST)
        ax.stairs(heights, edges, baseline=None, color=colour(position), linewidth=1.6)
    ax.axhline(1, color="#59636e", linestyle=":", linewidth=1)
    ax.set(xlim=(0, samples), ylim=(0, 1.04 * _HIGHEST), xlabel="Samples", ylabel="Evidence")
    ax.locator_params(nbins=5)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    in_percent(ax.yaxis)
