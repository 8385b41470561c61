"""Small plots side by side, each with a line for each model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from stockade.report.plots.svg import colour, lighten_frame, svg_of

_SIZE = 3.7, 2.5


@dataclass(frozen=True)
class Line:
    """One model's line. Its `position` among the models gives the colour."""

    position: int
    x: Any
    y: Any
    style: str = "-"


def panel_svg(lines: Sequence[Line], label_axes: Callable[[Any], None], subject: str) -> str:
    """One small plot. `subject` tells it from the others on the page."""

    def draw(figure: Any) -> None:
        ax = figure.subplots()
        for line in lines:
            ax.plot(
                line.x,
                line.y,
                color=colour(line.position),
                linestyle=line.style,
                linewidth=1.6 if line.position else 2.6,
                marker="o",
                markersize=3,
                clip_on=False,
            )
        label_axes(ax)
        lighten_frame(ax)

    return svg_of(draw, *_SIZE, subject)
