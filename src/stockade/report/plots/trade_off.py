"""Each candidate's hardness against the clean detection that it loses, drawn with matplotlib."""

from itertools import cycle
from typing import Any

import numpy as np

from stockade.hardening.outcome import Hardened, Trial
from stockade.report.blocks import Key
from stockade.report.formatting import counted_change
from stockade.report.plots.svg import colour

_INK = "#1c2128"
_HALO = {"facecolor": "white", "alpha": 0.75, "edgecolor": "none", "pad": 1}
# In percentage points. The axis is even up to here and logarithmic beyond, so that a candidate that
# loses nearly everything does not squeeze those near the limit.
_EVEN_UP_TO = 2
_TICKS = (-50, -20, -5, -2, -1, 0, 1, 2, 5, 10, 20, 50, 100)
# For each defence in turn: its shape in matplotlib, the same as a glyph, and its colour.
_MARKERS = tuple(zip("os^DvP", "●■▲◆▼✚", [*map(colour, range(2, 7)), "#8c6d46"], strict=True))


def by_defence(hardened: Hardened) -> dict[str, list[Trial]]:
    """The trials of each defence, without the baseline."""
    groups: dict[str, list[Trial]] = {}
    for trial in hardened.trials[1:]:
        groups.setdefault(trial.defence, []).append(trial)
    return groups


def defence_keys(hardened: Hardened) -> list[Key]:
    """The legend."""
    marked = zip(by_defence(hardened), cycle(_MARKERS))
    return [Key(defence, shade, glyph) for defence, (_, glyph, shade) in marked]


def draw_trade_off(hardened: Hardened, ax: Any) -> None:
    for trials, (shape, _, shade) in zip(by_defence(hardened).values(), cycle(_MARKERS)):
        losses, hardness = np.reshape([_place(it) for it in trials if it.was_attacked], (-1, 2)).T
        ax.plot(losses, hardness, shape, color=shade, alpha=0.8, markeredgewidth=0)
    ax.axvline(100 * hardened.max_loss, color=_INK, linestyle="--", linewidth=1, zorder=1)
    if hardened.kept_baseline:
        _ring(ax, hardened.chosen, "baseline, kept", colour(0))
    else:
        _ring(ax, hardened.trials[0], "baseline", colour(0), offset=-19)
        _ring(ax, hardened.chosen, "chosen", colour(1))
    ax.plot(*_place(hardened.trials[0]), ".", color=colour(0))
    _label_axes(hardened, ax)


def _place(trial: Trial) -> tuple[float, float]:
    return 100 * trial.loss, trial.hardness


def _ring(ax: Any, trial: Trial, label: str, shade: str, offset: float = 11) -> None:
    place = _place(trial)
    ax.plot(*place, "o", color=shade, markersize=14, fillstyle="none", markeredgewidth=2)
    text = {"color": shade, "fontweight": "bold", "ha": "center", "bbox": _HALO}
    ax.annotate(label, place, (0, offset), textcoords="offset points", **text)


def _label_axes(hardened: Hardened, ax: Any) -> None:
    losses = [100 * hardened.max_loss, *(100 * trial.loss for trial in hardened.trials)]
    ax.set_xscale("symlog", linthresh=_EVEN_UP_TO)
    ax.set_xticks(_TICKS, [str(tick) for tick in _TICKS])
    ax.minorticks_off()
    ax.set_xlim(1.2 * min(losses) - 0.8, 1.2 * max(losses) + 0.5)
    # The margins leave room for the labels of the rings.
    top = max(trial.hardness for trial in hardened.trials) or 1
    ax.set_ylim(min(0, hardened.trials[0].hardness - 0.16 * top), 1.16 * top)
    unit = counted_change(hardened.after.evasions.space)
    ax.set_xlabel("Expected loss of detection, in points")
    ax.set_ylabel(f"{unit.capitalize()}s to evade, proven" if unit else "Certified hardness")
