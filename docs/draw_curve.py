"""Draws the README's picture from a hardening of texts: `python docs/draw_curve.py result.json`."""

import json
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

TRICKS = ("padding", "invisible", "lookalikes", "spacing", "all")
COLOURS = {"Before": "#d55e00", "After harden": "#0072b2"}


def main(path):
    models = json.loads(Path(path).read_text())["models"]
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    curve, bars = figure.subplots(1, 2, sharey=True)
    places = np.arange(len(TRICKS))
    for model, (label, colour), shift in zip(models, COLOURS.items(), (-0.2, 0.2), strict=True):
        curve.plot(model["budgets"], model["detection_rate"], color=colour, label=label)
        rates = [model["tricks"][trick]["detection_rate"] for trick in TRICKS]
        bars.bar_label(bars.bar(places + shift, rates, 0.4, color=colour), fmt="{:.0%}")
    curve.set(xlabel="Changed words", ylabel="Spam detected", ylim=(0, 1.05))
    curve.yaxis.set_major_formatter(PercentFormatter(1))
    curve.legend(frameon=False)
    bars.set(xlabel="Tricks that cost a spammer nothing", xticks=places, xticklabels=TRICKS)
    for axes in (curve, bars):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(Path(__file__).with_name("curve.png"), dpi=110)


if __name__ == "__main__":
    main(sys.argv[1])
