"""Proves that no text before or after a message gets it past a model.

Padding is set off by a line break, so the message keeps its own words, in their order. A restorer
may read across lines, and says itself what is then left of them.
"""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_prober import ProbeRefusedError
from stockade.detectors.views.committees import Committee, committee_of
from stockade.detectors.views.linear import feature_steps
from stockade.detectors.views.padded_margins import padded_margins
from stockade.detectors.views.threshold_gap import threshold_gap
from stockade.samples.containers import take_rows
from stockade.threat.space import Space

Answers = tuple[Floats, Bools]

# A pattern with none of these can neither match a line break nor tell it from the end of the text.
_MAY_SEE_OTHER_LINES = re.compile(r"\\([AZzsWDNn0-7]|x0|u000|U0{7}|[abt]-)|[\x00-\n^$]|\(\?[a-z]*s")


def survives_padding(
    detector: Detector,
    analysis: PipelineAnalysis,
    space: Space,
    rows: Ints,
    answers: Answers | None = None,
) -> Bools:
    """Which of these rows are flagged, and provably stay so under any padding.

    Padding holds only words that the threat model lets the attacker add. Without the detector's
    `answers` for these rows, it is asked.
    """
    if len(rows) and space.lexicons:
        if (committee := committee_of(detector)) is not None:
            return _by_members(committee, space, rows)
        if all(_keeps_to_lines(it.tokenizer.pattern) for it in space.lexicons.values()):
            with suppress(ProbeRefusedError):
                return _by_margins(detector, analysis, space, rows, answers)
    return np.zeros(len(rows), bool)


def _by_members(committee: Committee, space: Space, rows: Ints) -> Bools:
    if committee.needed is None:
        return np.zeros(len(rows), bool)
    proofs = []
    for member in committee.members:
        # Padding is not counted in words, so each member may cut them in its own way.
        analysis = PipelineAnalysis(feature_steps(member), space.table.width).on(space.table)
        own = replace(space, lexicons=analysis.lexicons)
        proofs.append(survives_padding(member, analysis, own, rows))
    return committee.bound(np.column_stack(proofs).astype(float)) > 0


def _by_margins(
    detector: Detector,
    analysis: PipelineAnalysis,
    space: Space,
    rows: Ints,
    answers: Answers | None,
) -> Bools:
    nothing = np.zeros(len(rows), bool)
    if (view := padded_margins(detector, analysis, space, rows)) is None:
        return nothing
    falls: Floats = view.margins - view.lowest
    scores, flagged = answers or detector.judge(take_rows(space.table.raw, rows))
    gap = threshold_gap(detector, view.margins, view.sizes, scores, flagged, view.sizes.max())
    # The padding's own terms round too.
    return nothing if gap is None else flagged & (falls * (1 + 1e-5) < gap.least)


def _keeps_to_lines(pattern: re.Pattern[str]) -> bool:
    # `[^\W\d]` and `[^\s]` are classes without the line break.
    rest = re.sub(r"\[\^(\\[Ws]|[^]]*[^]\\]\\[Ws])[^]]*\]", "", pattern.pattern)
    return not (_MAY_SEE_OTHER_LINES.search(rest) or pattern.flags & re.DOTALL)
