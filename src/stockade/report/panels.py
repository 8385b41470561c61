"""Small plots side by side, each with a line for each model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from stockade.report import plots

_SIZE = 3.7, 2.5


@dataclass(frozen=True)
class Line:
    """`position` is the model's, and gives the colour."""

    position: int
    x: Any
    y: Any
    style: str = "-"


def panel(lines: Sequence[Line], label_axes: Callable[[Any], None], subject: str) -> Markup:
    def draw(figure: Any) -> None:
        ax = figure.subplots()
        for line in lines:
            ax.plot(
                line.x,
                line.y,
                color=plots.colour(line.position),
                linestyle=line.style,
                linewidth=1.6 if line.position else 2.6,
                marker="o",
                markersize=3,
                clip_on=False,
            )
        label_axes(ax)
        plots.lighten_frame(ax)

    return Markup(plots.svg_of(draw, *_SIZE, subject))


def in_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{share * 100:.3g}%")
