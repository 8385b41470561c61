"""The changes to try on one text, the likeliest first."""

from typing import NamedTuple

import numpy as np

from stockade.attacks.searches.benign import Hints
from stockade.threat.edits import Change
from stockade.threat.space import Space
from stockade.threat.text.kinds import TEXT_EDITS

_MOST_OWN_WORDS = 400
_NEUTRAL = 0.01


class Shortlist(NamedTuple):
    """Changes to measure `at_once`, while some reach a `worthwhile` share of the best merit."""

    changes: list[Change]
    at_once: int
    worthwhile: float


def shortlists(
    space: Space, row: int, hints: Hints, variants: list[int], additions: list[Change]
) -> list[Shortlist]:
    """The additions, and then each other kind of edit on the text's own words."""
    own = space.values(np.array([row]))
    # A word that recurs weighs on the text's norm, whichever way it leans.
    promise = own.data * (np.maximum(-hints.strength[own.indices], 0) + _NEUTRAL * own.data)
    words = own.indices[np.argsort(-promise, kind="stable")]
    # Additions were ranked by measurement. Own words have only hints, and without those no order.
    lists = [Shortlist(additions, at_once=6, worthwhile=0.8)]
    for kind, edit in enumerate(TEXT_EDITS):
        if not edit.appends:
            allowed = words[np.isfinite(space.word_prices[kind, words])][:_MOST_OWN_WORDS]
            changes = [Change(column, 1, kind, variants[kind]) for column in allowed.tolist()]
            lists.append(Shortlist(changes, 24 if hints.are_many else _MOST_OWN_WORDS, 0.3))
    return lists
