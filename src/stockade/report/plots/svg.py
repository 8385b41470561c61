"""What all plots share: sizes, colours, and the way from matplotlib to SVG."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from stockade.report.blocks import Key

# Width and height in inches: for a wide page, and for a phone.
Sizes = Sequence[tuple[float, float]]
_SIZES = (8.4, 3.9), (3.7, 3.1)
PANEL = [(3.7, 2.5)]
# From Okabe and Ito's palette, which readers with a colour deficiency can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_SVG_STYLE = {
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.labelcolor": "#3d4651",
    "axes.edgecolor": "#9aa3ad",
    "xtick.color": "#59636e",
    "ytick.color": "#59636e",
}


def colour(position: int) -> str:
    """The colour of the model at this position, in every plot and legend."""
    return _COLOURS[position % len(_COLOURS)]


def drawings(
    draw: Callable[[Any], None], subject: str, sizes: Sizes = _SIZES
) -> list[Callable[[], str]]:
    """A plot's drawings, of what `draw` puts on a figure. `subject` tells it from other plots."""
    return [partial(_svg, draw, subject, *size) for size in sizes]


def _svg(draw: Callable[[Any], None], subject: str, width: float, height: float) -> str:
    from matplotlib import style
    from matplotlib.figure import Figure

    # The salt makes identifiers repeatable, and distinct between the plots of one page.
    salt = f"{width} {height} {subject}"
    with style.context(["default", _SVG_STYLE | {"svg.hashsalt": salt}]):
        figure, drawing = Figure((width, height)), io.StringIO()
        set_margins(figure, top=0.08)
        draw(figure)
        for ax in figure.axes:
            lighten_frame(ax)
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawing, format="svg", transparent=True, metadata=blank)
    svg = drawing.getvalue()
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def set_margins(figure: Any, top: float) -> None:
    """Fix the margins, in inches, which spares a layout engine's extra pass."""
    width, height = figure.get_size_inches()
    figure.subplots_adjust(
        0.68 / width, 0.52 / height, 1 - 0.16 / width, 1 - top / height, wspace=0.08, hspace=0.2
    )


def lighten_frame(ax: Any) -> None:
    """Keep two sides of the frame, and add a faint grid."""
    ax.grid(axis="y", color="#9aa3ad", alpha=0.3, linewidth=0.8)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)


def draw_line(ax: Any, position: int, x: Any, y: Any, style: str = "-") -> None:
    """The line of the model at this position, in a small panel."""
    pen = {"color": colour(position), "linewidth": 1.6 if position else 2.6, "linestyle": style}
    ax.plot(x, y, marker="o", markersize=3, clip_on=False, **pen)


def in_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{share * 100:.3g}%")


def model_keys(names: Iterable[str]) -> list[Key]:
    """Each model's name, in the colour of its lines."""
    return [Key(name, colour(position)) for position, name in enumerate(names)]
