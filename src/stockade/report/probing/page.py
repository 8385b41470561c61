"""The HTML report of probing."""

import numpy as np
from markupsafe import Markup

from stockade._util.arrays import Floats
from stockade.probing.findings import Dots, ProbeResult
from stockade.probing.runs import LABELS, STREAM
from stockade.report import timeline
from stockade.report.disclosure import disclosed_probing
from stockade.report.html import environment
from stockade.report.probing import answers, figures
from stockade.report.versions import versions

_SIDE, _MARGIN = 200, 6
_SHADES = {
    "benign data": "#a9d3ee",
    "malicious data": "#f3bf9b",
    "rejected probe": "#8b949e",
    "accepted probe": "#009e73",
    "accepted attack": "#1c2128",
    "rejected attack": "#cf222e",
}


def probing_html(probing: ProbeResult) -> str:
    probing = disclosed_probing(probing)
    sizes = (timeline.WIDE, timeline.NARROW) if probing.timelines else ()
    page = environment().get_template("probing.html")
    return page.render(
        study=probing,
        title=answers.headline(probing),
        scope=answers.scope(probing),
        words=answers,
        adversary=lambda: answers.adversary(probing),
        rows_of=figures.rows_of,
        scatter=_Scatter(probing),
        timeline_plots=[Markup(timeline.timeline_svg(probing.timelines, *it)) for it in sizes],
        recovery_times=timeline.recovery_times,
        threats=[([], probing.threat)],
        stream=STREAM,
        labels=LABELS,
        versions=versions(),
    )


class _Scatter:
    """Dots as SVG paths, all on one scale. matplotlib would spend ten times the bytes on each."""

    side, shades = _SIDE, _SHADES

    def __init__(self, probing: ProbeResult) -> None:
        outcomes = [it for model in probing.models for it in model.outcomes]
        drawn = [probing.background, *(dots for it in outcomes for dots in (it.probes, it.attacks))]
        places = np.vstack([dots.places for dots in drawn if dots])
        self._low, widths = places.min(axis=0), np.ptp(places, axis=0)
        self._scale: Floats = (_SIDE - 2 * _MARGIN) / np.where(widths > 0, widths, 1)

    def path(self, dots: Dots, benign: bool) -> str:
        """Tiny strokes, which round caps turn into dots."""
        places = dots.places[dots.is_benign == benign]
        pixels = np.unique((_MARGIN + (places - self._low) * self._scale).round(), axis=0)
        return "".join(f"M{x:.0f} {_SIDE - y:.0f}h.1" for x, y in pixels)
