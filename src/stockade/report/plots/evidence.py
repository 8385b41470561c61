"""A monitor's evidence over time, drawn with matplotlib."""

from typing import Any

import numpy as np

from stockade._util.arrays import Floats
from stockade.monitoring.state import MonitorState
from stockade.report.plots.svg import colour, in_percent

# Evidence keeps rising after the alarm, which would flatten all that led to it.
HIGHEST = 1.5
_GREY = "#59636e"


def draw_evidence(state: MonitorState, figure: Any) -> None:
    """A coloured line for each signal, and a dashed one for a shift, which raises no alarm."""
    ax, width = figure.subplots(), figure.get_figwidth()
    edges = np.append(np.arange(0, state.samples, state.stretch), state.samples)

    def draw(history: Floats, **pen: Any) -> None:
        ax.stairs(np.minimum(history[: len(edges) - 1], HIGHEST), edges, baseline=None, **pen)

    if state.shift:
        draw(state.shift.history, color=_GREY, linestyle="--", linewidth=1)
    for position, tally in enumerate(state.tallies.values()):
        draw(tally.history, color=colour(position), linewidth=1.6)
    ax.axhline(1, color=_GREY, linestyle=":", linewidth=1)
    ax.set(xlim=(0, state.samples), ylim=(0, 1.04 * HIGHEST), xlabel="Samples", ylabel="Evidence")
    # Counts of samples run into millions, and their labels need room.
    figure.subplots_adjust(right=1 - 0.5 / width)
    ax.locator_params("x", nbins=int(width * 0.7), integer=True)
    ax.locator_params("y", nbins=5)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    in_percent(ax.yaxis)
