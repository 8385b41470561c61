"""The four panels, in the paper's colours."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from reproductions.descent_paths.panels import BOX, Panel, grid
from reproductions.descent_paths.paths import Attempt, Outcome
from stockade._util.arrays import Floats, Ints

_RED, _BLUE = "#c4161c", "#0b4fa8"
_VIEW = (-4.6, 4.6)


def picture(outcomes: Sequence[Outcome], X: Floats, y: Ints) -> Figure:
    figure = Figure((9, 9.4), layout="constrained")
    axes = figure.subplots(2, 2, sharex=True, sharey=True)
    for ax, outcome in zip(axes.flat, outcomes, strict=True):
        _draw_scores(ax, outcome.panel)
        _draw_feasible(ax, outcome.panel)
        ax.scatter(*X.T, c=np.where(y, _RED, _BLUE), s=9, alpha=0.5, linewidths=0)
        _draw_attempt(ax, outcome.from_sample, _RED, "from the sample")
        _draw_attempt(ax, outcome.from_benign, _BLUE, "from the nearest benign sample")
        ax.plot(*outcome.retained.end, "*", ms=15, mfc="gold", mec="black", label="retained")
        title = f"{outcome.panel.title}: cost {outcome.retained.cost:.2f}"
        ax.set(title=title, xlim=_VIEW, ylim=_VIEW, aspect="equal")
    legend = axes.flat[2].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _draw_scores(ax: Axes, panel: Panel) -> None:
    points = grid(*_VIEW, 0.05)
    side = np.unique(points[:, 0])
    scores = panel.model.decision_function(points).reshape(len(side), -1)
    levels = np.linspace(-1, 1, 17) * np.abs(scores).max()
    ax.contourf(side, side, scores, levels, cmap="RdBu_r", alpha=0.35)
    lines = {"colors": "black", "linestyles": "solid", "linewidths": [0.5, 1.5, 0.5]}
    ax.contour(side, side, scores, [-1, 0, 1], **lines)


def _draw_feasible(ax: Axes, panel: Panel) -> None:
    low, high = BOX
    ax.add_patch(Rectangle((low, low), high - low, high - low, fill=False, linestyle="--"))
    if panel.step:
        lines = np.arange(low, high, panel.step)
        for draw in (ax.hlines, ax.vlines):
            draw(lines, low, high, colors="black", linewidths=0.3, alpha=0.4)


def _draw_attempt(ax: Axes, attempt: Attempt, colour: str, label: str) -> None:
    ax.plot(*attempt.path.T, ".-", color=colour, linewidth=1.3, markersize=4, label=label)
    ax.plot(*attempt.path[0], "o", color=colour, markersize=8, markeredgecolor="white")
    if attempt.cost == np.inf:
        ax.plot(*attempt.end, "X", ms=11, color=colour, mec="white", label="still flagged")
