"""Hands the evasions of good-word attacks to the verifier, to count in the security curve."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stockade.attacks.problem import Problem
from stockade.attacks.verifier import Verifier
from stockade.evaluation.good_words.curves import GoodWordCurve
from stockade.evaluation.good_words.writing import WordedSample, WordWriter
from stockade.threat.limits import exceeds

_METHOD = "good words"


def with_good_words(
    problem: Problem, verifier: Verifier, curves: Sequence[GoodWordCurve]
) -> tuple[Problem, Verifier]:
    """Submit the curves' evasions. The space gains any words that they cannot do without."""
    writer = WordWriter.of(problem.space)
    if writer is None:
        return problem, verifier

    def cheaper(drafts: list[WordedSample]) -> list[WordedSample]:
        costs = writer.price * np.array([len(draft.added) for draft in drafts], dtype=float)
        known = verifier.cost[[draft.row for draft in drafts]]
        return [
            drafts[at] for at in np.flatnonzero((costs < known) & ~exceeds(costs, problem.budget))
        ]

    if drafts := cheaper([draft for curve in curves for draft in curve.evasions]):
        verifier.submit(writer.edits(drafts), _METHOD)
    if not (drafts := cheaper(drafts)):
        return problem, verifier

    # The model reacts to words that we did not know it reads.
    wider = writer.knowing(word for draft in drafts for word in draft.added)
    widened = replace(problem, space=wider.space)
    successor, targets = Verifier(widened), problem.targets
    best, methods = wider.renumbered(verifier.best(), problem.space), verifier.method[targets]
    for method in sorted(set(methods) - {""}):
        successor.submit(best.take(np.flatnonzero(methods == method)), method)
    successor.submit(wider.edits(drafts), _METHOD)
    successor.prove(targets, verifier.lower_bound(targets))
    successor.void(verifier.doubt)
    successor.refusals = verifier.refusals
    return widened, successor
