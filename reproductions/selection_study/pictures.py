"""The paper's two kinds of figure. Bands span one standard deviation each way."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from reproductions.selection_study.design import ADVERSARIAL, FPR, KNOWLEDGE, ORDINARY, Design

_COLOURS = {ORDINARY: "#c4161c", ADVERSARIAL: "#0b4fa8"}


def security_curves(design: Design, comparison: pd.DataFrame) -> Figure:
    figure = Figure((11, 5.4), layout="constrained")
    axes = figure.subplots(2, len(design.curve_sizes), sharex=True, sharey=True, squeeze=False)
    curves = comparison[comparison.measure == "detection"].groupby(["knowledge", "size"])
    for row, knowledge in zip(axes, KNOWLEDGE, strict=True):
        for ax, size in zip(row, design.curve_sizes, strict=True):
            _draw_both(ax, curves.get_group((knowledge, size)), "budget")
            title = f"{size} {design.feature_unit}, {knowledge} knowledge"
            ax.set(title=title, xlim=(0, design.budget), ylim=(0, 1))
    figure.supxlabel(design.cost_unit.capitalize())
    figure.supylabel(f"Detection at {FPR:.0%} false positives")
    axes[0, 0].legend(frameon=False)
    return figure


def against_size(design: Design, comparison: pd.DataFrame) -> Figure:
    figure = Figure((11, 3.4), layout="constrained")
    left, *others = figure.subplots(1, 3, sharex=True)
    _draw_both(left, comparison[comparison.measure == "accuracy"], "size")
    left.set(title="Accuracy without attack")
    left.legend(frameon=False)
    hardness = comparison[comparison.measure == "hardness"]
    others[1].sharey(others[0])
    for ax, knowledge in zip(others, KNOWLEDGE, strict=True):
        _draw_both(ax, hardness[hardness.knowledge == knowledge], "size")
        ax.set(title=f"Hardness, {knowledge} knowledge", ylabel=design.cost_unit.capitalize())
    others[0].set_ylim(bottom=0)
    figure.supxlabel(f"{design.feature_unit.capitalize()} selected")
    return figure


def _draw_both(ax: Axes, rows: pd.DataFrame, along: str) -> None:
    for selection, colour in _COLOURS.items():
        x, mean, spread = rows[along], rows[selection], rows[f"{selection}_sd"]
        style = ".--" if selection == ORDINARY else ".-"
        ax.plot(x, mean, style, color=colour, markersize=4, label=selection)
        ax.fill_between(x, mean - spread, mean + spread, color=colour, alpha=0.15, linewidth=0)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
