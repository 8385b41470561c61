"""Security curves, drawn with matplotlib."""

import io
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from stockade.evaluation import curves
from stockade.evaluation.result import AuditResult
from stockade.report.wording import counted_change, inert, shortened

# From Okabe and Ito's palette, which readers with a colour deficiency can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# A plot may leave out the last of a curve's fall: this share of the samples.
_TAIL = 0.02
_FEWEST_STEPS = 5
_SVG_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.labelcolor": "#3d4651",
    "axes.edgecolor": "#9aa3ad",
    "xtick.color": "#59636e",
    "ytick.color": "#59636e",
}


def colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]


def plot_curves(results: Sequence[AuditResult], ax: Any = None) -> Any:
    """Draw on `ax`, or on a new pyplot figure. Results drawn on the same axes add up."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, 4), layout="constrained")[1]
    _draw(results, ax)
    lines = [line for line in ax.lines if not line.get_label().startswith("_child")]
    for label in ax.legend(handles=lines, frameon=False).get_texts():
        label.set(parse_math=False, usetex=False)
    return ax


def curves_svg(results: Sequence[AuditResult], width: float, height: float) -> str:
    """An `<svg>` element, sized in inches. It has no legend, and so none of the user's text."""
    from matplotlib import style
    from matplotlib.figure import Figure

    # The salt makes identifiers repeatable, and distinct between the plots of one page.
    salt = f"{width} {height} {shown_up_to(results)}"
    with style.context(["default", _SVG_STYLE | {"svg.hashsalt": salt}]):
        figure, drawing = Figure((width, height)), io.StringIO()
        # Fixed margins spare a layout engine's extra pass.
        figure.subplots_adjust(0.68 / width, 0.52 / height, 1 - 0.16 / width, 1 - 0.08 / height)
        _draw(results, figure.subplots())
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawing, format="svg", transparent=True, metadata=blank)
    svg = drawing.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def shown_up_to(results: Sequence[AuditResult]) -> float:
    """The cost at which the plot ends: just past where the curves stop falling."""
    budget = max(result.evasions.budget for result in results)
    end = 1.15 * max(map(_settles_at, results))
    if any(map(_is_stepped, results)):
        end = max(math.ceil(end), _FEWEST_STEPS)
    return float(f"{end:.2g}") if 0 < end < 0.75 * budget else budget


def _settles_at(result: AuditResult) -> float:
    evasions = result.evasions
    costs = np.sort(evasions.cost[evasions.status == "evaded"])
    left_out = int(_TAIL * len(evasions))
    if result.unknown > left_out or len(costs) <= left_out:
        return evasions.budget
    return float(costs[-1 - left_out])


def _is_stepped(result: AuditResult) -> bool:
    return bool(result.budgets.dtype.kind == "i")


def _draw(results: Sequence[AuditResult], ax: Any) -> None:
    earlier = sum(line.get_label().endswith(", found") for line in ax.lines)
    end = max(shown_up_to(results), ax.get_xlim()[1] if earlier else 0) or 1
    for position, result in enumerate(results, earlier):
        # The first line is the widest, so that it still shows under one that coincides with it.
        _draw_band(ax, result, colour(position), 1.8 if position else 3, end)

    budget = max(result.evasions.budget for result in results)
    change = counted_change(results[0].evasions.space)
    unit = f"{change.capitalize()}s" if change else f"Cost of changes, {results[0].threat.norm}"
    ax.set_xlabel(f"{unit} (examined up to {budget:g})" if end < budget else unit)
    ax.set(xlim=(0, end), ylim=(-0.02, 1.02), ylabel="Malicious samples detected")
    ax.set_yticks(np.linspace(0, 1, 5), ["0%", "25%", "50%", "75%", "100%"])
    ax.locator_params("x", integer=all(map(_is_stepped, results)), steps=[1, 2, 5, 10])
    ax.grid(axis="y", color="#9aa3ad", alpha=0.3, linewidth=0.8)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)


def _draw_band(ax: Any, result: AuditResult, shade: str, width: float, end: float) -> None:
    costs, stepped = result.budgets, _is_stepped(result)
    if not stepped and end < result.evasions.budget:
        # Too few of the result's even points may fall in the part that is shown.
        costs = np.union1d(costs, np.linspace(0, end, 201))
    found = curves.detection_rate(result.evasions, costs)
    certified = curves.certified_rate(result.evasions, costs)
    # A legend passes over labels that start with an underscore.
    name = shortened(inert(result.name), 40).lstrip("_")
    line = {"color": shade, "drawstyle": "steps-post" if stepped else "default"}
    marker = "o" if len(costs) == 1 else None
    ax.plot(costs, found, label=f"{name}, found", lw=width, marker=marker, **line)
    ax.plot(costs, certified, label=f"{name}, certified", lw=1.2, linestyle="--", **line)
    step = "post" if stepped else None
    ax.fill_between(costs, certified, found, step=step, color=shade, alpha=0.14, linewidth=0)
