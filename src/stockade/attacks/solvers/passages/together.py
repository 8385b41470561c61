"""Evasions of a passage model and of linear models on the same words, all at once."""

from collections.abc import Callable, Sequence

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solvers.additive.solver import AdditiveSolver
from stockade.attacks.solvers.passages.messages import LinearMargin, PassageAttack
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.views.passages import passage_view
from stockade.detectors.views.threshold_gap import threshold_gap
from stockade.threat.edits import Edits

# A member's threshold lies a hair above the one that the whole model uses.
_CLEARANCE = 4e-6

# Given some rows, and bounds at which to stop, the candidates that should pass every member.
JointSearch = Callable[[Ints, Floats], Edits]


def search_of_all(members: Sequence[Problem], rows: Ints) -> JointSearch | None:
    """A search for these rows; None unless one member is a passage model and the rest additive."""
    views = [passage_view(it.detector, it.pipeline, it.space) for it in members]
    if (view := next((it for it in views if it is not None), None)) is None:
        return None
    passages = members[[it is view for it in views].index(True)]
    space, others, needs = passages.space, [], []
    texts = [space.table.texts[view.column][row] for row in rows]
    margins, sizes = view.margins(texts)
    rooms = margins - view.bias - _needed_fall(passages, rows, margins, sizes)
    words = slice(space.table.width, None)
    for member in (it for it in members if it is not passages):
        solver = AdditiveSolver.of(member, rows)
        if solver is None or (kind := solver.view.dependence[words].max()) > Dependence.STEP:
            return None
        others.append(LinearMargin(solver.view.slope[words], kind != Dependence.STEP))
        needs.append(_needed_fall(member, rows, *solver.margins(space.contents(Edits.none(rows)))))
    if not np.isfinite([rooms, *needs]).all():
        return None

    attack = PassageAttack(view, space, passages.budget, others)
    by_row = np.reshape(needs, (-1, len(rows))).T.tolist()
    places = {row: at for at, row in enumerate(rows.tolist())}

    def search(some: Ints, bounds: Floats) -> Edits:
        found = [
            attack.cheapest(texts[at], rooms[at], by_row[at], bound) or []
            for at, bound in zip(map(places.__getitem__, some.tolist()), bounds, strict=True)
        ]
        return Edits.of(some, found).changing()

    return search


def _needed_fall(member: Problem, rows: Ints, margins: Floats, sizes: Floats) -> Floats:
    """How far each margin must fall to pass; NaN if the margins do not match the member."""
    detector, answers = member.detector, (member.scores[rows], member.flagged[rows])
    gap = threshold_gap(detector, margins, sizes, *answers, sizes.max())
    return np.full(len(rows), np.nan) if gap is None else gap.enough + _CLEARANCE * (1 + gap.size)
