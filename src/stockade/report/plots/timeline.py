"""Rounds of attack, alarm and recovery, drawn with matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stockade.probing.rounds import Timeline
from stockade.report.plots.svg import colour, in_percent

SIZES = (8.4, 4.6), (3.7, 4.2)
_GREY = "#59636e"


def draw_timelines(timelines: Sequence[Timeline], figure: Any) -> None:
    width, height = figure.get_size_inches()
    is_wide = width > height
    top = 1 - (0.4 if is_wide else 0.75) / height
    figure.subplots_adjust(0.75 / width, 0.52 / height, 1 - 0.25 / width, top, hspace=0.12)
    attacks, accuracy = figure.subplots(2, 1, sharex=True, height_ratios=(2, 1))
    for position, timeline in enumerate(timelines):
        # The first line is the widest, so that it still shows under one that coincides with it.
        pen = {"color": colour(position), "linewidth": 1.6 if position else 3}
        edges = [0, *timeline.ends]
        attacks.stairs(timeline.attack_rate, edges, baseline=None, label=timeline.defender, **pen)
        accuracy.stairs(timeline.clean_accuracy, edges, baseline=None, **pen)
        if timeline.alarms:
            heights = np.full(len(timeline.alarms), 1.08)
            attacks.plot(timeline.alarms, heights, "v", color=pen["color"], label="alarm")
            _mark_recoveries(attacks, timeline, colour(position))
    for at, start in enumerate(timelines[0].starts):
        attacks.axvline(start, color=_GREY, ls=":", lw=1, label=None if at else "new attack")
        accuracy.axvline(start, color=_GREY, ls=":", lw=1)

    attacks.set(xlim=(0, timelines[0].ends[-1]), ylim=(-0.14, 1.14), ylabel="Attacks accepted")
    attacks.set_yticks(np.linspace(0, 1, 5))
    lowest = min(min(timeline.clean_accuracy) for timeline in timelines)
    accuracy.set(ylim=(min(lowest, 0.9) - 0.02, 1.01), xlabel="Samples", ylabel="Clean accuracy")
    accuracy.xaxis.set_major_formatter("{x:,.0f}")
    in_percent(attacks.yaxis)
    in_percent(accuracy.yaxis)
    above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
    attacks.legend(frameon=False, ncols=5 if is_wide else 2, **above)


def _mark_recoveries(ax: Any, timeline: Timeline, shade: str) -> None:
    for start, time in zip(timeline.starts, timeline.recovery_times, strict=True):
        if time:
            ax.plot([start, start + time], [-0.09, -0.09], "|-", color=shade, linewidth=1)
            ax.text(start + time, -0.09, f" {time:,}", color=shade, fontsize=8, va="center")
