"""The words that are worth adding against linear members, and stand-ins for all the others."""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.committees.members import Member, WeightedWords
from stockade.detectors.views.additive import AdditiveView
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD

_BANDS = 8
_LISTED, _LISTED_IN_BAND = 60, 5


@dataclass(frozen=True)
class StandIn:
    """An imagined word that does at least as well, each time, as any that it stands for.

    Those cost at least `price`. `pull` and the `least` and `most` idf are by member.
    """

    price: float
    pull: Floats
    least: Floats
    most: Floats


def shortlist(members: list[Member], space: Space) -> tuple[Ints, list[StandIn]]:
    """The words that lower some member's margin most, overall and for their idf; and the rest."""
    words = np.flatnonzero(np.isfinite(space.word_prices[ADD]))
    pulls, idf = np.zeros((2, len(members), len(words)))
    for at, member in enumerate(members):
        if isinstance(member, WeightedWords):
            pulls[at] = member.effect(words, np.ones(len(words)))
            idf[at] = member.idf[words] * (member.view.norm is not None)
        elif isinstance(member, AdditiveView):
            pulls[at] = member.slope[words]
    # A rare word lengthens the text's vector more, so it may serve where a stronger one does not.
    rarity = idf.max(axis=0)
    bands = (rarity * _BANDS / max(rarity.max(initial=0), 1)).astype(np.int64)
    is_useful, is_listed = (pulls < 0).any(axis=0) | (rarity > 0), np.zeros(len(words), bool)
    by_band = [np.flatnonzero(is_useful & (bands == it)) for it in np.unique(bands)]
    for its in pulls[pulls.any(axis=1)]:
        is_listed[np.argsort(its, kind="stable")[:_LISTED]] = True
        for band in by_band:
            is_listed[band[np.argsort(its[band], kind="stable")[:_LISTED_IN_BAND]]] = True
    stand_ins = [
        StandIn(
            float(space.word_prices[ADD, words[rest]].min()),
            np.minimum(pulls[:, rest].min(axis=1), 0),
            idf[:, rest].min(axis=1),
            idf[:, rest].max(axis=1),
        )
        for band in by_band
        if len(rest := band[~is_listed[band]])
    ]
    return words[is_listed & is_useful], stand_ins
