"""Security curves, drawn with matplotlib."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from stockade._util.formatting import shortened
from stockade.attacks.evasions import Evasions
from stockade.evaluation import curves
from stockade.evaluation.result import AuditResult
from stockade.report.formatting import counted_change
from stockade.report.plots.svg import colour, lighten_frame, set_margins

# A plot may leave out the last of a curve's fall: this share of the samples.
_TAIL = 0.02
_FEWEST_STEPS = 5
_OPACITY = 0.14
_EDGE = 1.6
# With more models than this, the two attackers get a panel each.
_MOST_OVERLAID = 2
_BOTH = ("limited", "perfect")


def plot_curves(results: Sequence[AuditResult], ax: Any = None) -> Any:
    """Draw on `ax`, or on a new pyplot figure. Results drawn on the same axes add up."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, 4), layout="constrained")[1]
    _draw(results, ax, _BOTH)
    lighten_frame(ax)
    lines = [line for line in ax.lines if not line.get_label().startswith("_child")]
    for label in ax.legend(handles=lines, frameon=False).get_texts():
        label.set(parse_math=False, usetex=False)
    return ax


def draw_curves(results: Sequence[AuditResult], figure: Any) -> None:
    """Draw the curves for a report, which has its own legend."""
    if not has_panels(results):
        _draw(results, figure.subplots(), _BOTH)
        return
    # Side by side, or one above the other where there is no room for that.
    width, height = figure.get_size_inches()
    abreast = width > 2 * height
    figure.set_figheight(height if abreast else 2 * height)
    set_margins(figure, top=0.3)
    panels = figure.subplots(*((1, 2) if abreast else (2, 1)))
    for ax, knowledge in zip(panels, _BOTH, strict=True):
        _draw(results, ax, [knowledge])
        ax.set_title(f"With {knowledge} knowledge", loc="left", fontsize=10, fontweight="bold")
        ax.label_outer()


def has_panels(results: Sequence[AuditResult]) -> bool:
    """Whether the limited and the perfect attacker are drawn apart."""
    return bool(results[0].limited) and len(results) > _MOST_OVERLAID


def shown_up_to(results: Sequence[AuditResult]) -> float:
    """The cost at which the plot ends: just past where the curves stop falling."""
    budget = max(result.evasions.budget for result in results)
    end = 1.15 * max(map(_settles_at, results))
    if any(map(_is_stepped, results)):
        end = max(math.ceil(end), _FEWEST_STEPS)
    return float(f"{end:.2g}") if 0 < end < 0.75 * budget else budget


def _settles_at(result: AuditResult) -> float:
    perfect = result.perfect or result
    last = _last_fall(perfect.evasions)
    if perfect.unknown > _TAIL * len(perfect.evasions) or not last:
        return perfect.evasions.budget
    return max(last, *map(_last_fall, result.draws))


def _last_fall(evasions: Evasions) -> float:
    costs = np.sort(evasions.cost[evasions.status == "evaded"])
    left_out = int(_TAIL * len(evasions))
    return float(costs[-1 - left_out]) if len(costs) > left_out else 0.0


def _is_stepped(result: AuditResult) -> bool:
    return bool(result.budgets.dtype.kind == "i")


def _draw(results: Sequence[AuditResult], ax: Any, knowledge: Sequence[str]) -> None:
    earlier = sum(line.get_label().endswith(", found") for line in ax.lines)
    end = max(shown_up_to(results), ax.get_xlim()[1] if earlier else 0) or 1
    # Bands of doubt are wide and add up where they overlap, yet must not bury the lines.
    opacity = min(_OPACITY, 0.4 / len(results))
    for position, result in enumerate(results, earlier):
        _draw_model(result, ax, knowledge, position, end, opacity)

    budget = max(result.evasions.budget for result in results)
    change = counted_change(results[0].evasions.space)
    unit = f"{change.capitalize()}s" if change else f"Cost of changes, {results[0].threat.norm}"
    ax.set_xlabel(f"{unit} (examined up to {budget:g})" if end < budget else unit)
    ax.set(xlim=(0, end), ylim=(-0.02, 1.02), ylabel="Malicious samples detected")
    ax.set_yticks(np.linspace(0, 1, 5), ["0%", "25%", "50%", "75%", "100%"])
    ax.locator_params("x", integer=all(map(_is_stepped, results)), steps=[1, 2, 5, 10])


def _draw_model(
    result: AuditResult, ax: Any, knowledge: Sequence[str], at: int, end: float, opacity: float
) -> None:
    costs, step = result.budgets, "post" if _is_stepped(result) else None
    if not step and end < result.evasions.budget:
        # Too few of the result's even points may fall in the part that is shown.
        costs = np.union1d(costs, np.linspace(0, end, 201))
    marker, drawstyle = "o" if len(costs) == 1 else None, "steps-post" if step else "default"
    line = partial(ax.plot, costs, color=colour(at), marker=marker, drawstyle=drawstyle)
    band = partial(ax.fill_between, costs, color=colour(at), step=step, linewidth=0)
    # The first line is the widest, so that it still shows under one that coincides with it.
    width = 1.8 if at else 3
    # A legend passes over labels that start with an underscore.
    name = shortened(result.name, 40).lstrip("_")

    if result.limited and "limited" in knowledge:
        rates = [curves.detection_rate(draw, costs) for draw in result.draws]
        typical = curves.detection_rate(result.evasions, costs)
        style = ":" if "perfect" in knowledge else "-"
        line(typical, label=f"{name}, limited knowledge", linewidth=width, linestyle=style)
        band(np.min(rates, axis=0), np.max(rates, axis=0), alpha=_OPACITY)
    if "perfect" in knowledge:
        evasions = (result.perfect or result).evasions
        found = curves.detection_rate(evasions, costs)
        certified = curves.certified_rate(evasions, costs)
        whose = "perfect knowledge, " if result.limited else ""
        # Where the two part, neither is the truth, so neither edge of the band may outweigh it.
        width = width if np.array_equal(found, certified) else _EDGE
        line(found, label=f"{name}, {whose}found", linewidth=width, linestyle="-")
        line(certified, label=f"{name}, certified", linewidth=_EDGE, linestyle="--")
        band(certified, found, alpha=opacity)
