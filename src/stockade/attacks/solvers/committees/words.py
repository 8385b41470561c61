"""The words that are worth adding against linear members, and stand-ins for all the others."""

from dataclasses import dataclass, replace

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.committees.members import Member, WeightedWords
from stockade.attacks.solvers.committees.options import ColumnStates, Norm
from stockade.detectors.views.additive import AdditiveView
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD

_BANDS = 8
_LISTED, _LISTED_IN_BAND = 60, 5


@dataclass(frozen=True)
class _StandIn:
    """An imagined word that does at least as well, each time, as any that it stands for.

    Those cost at least `price`. `pull` and the `least` and `most` idf are by member.
    """

    price: float
    pull: Floats
    least: Floats
    most: Floats


class Words:
    """The `listed` words lower some member's margin most, overall or among those of like idf."""

    def __init__(self, members: list[Member], space: Space) -> None:
        self.listed, self._stand_ins = _shortlist(members, space)
        # One member for each distinct norm, with all that share it.
        self._normed: list[tuple[WeightedWords, list[int]]] = []
        for at, member in enumerate(members):
            if isinstance(member, WeightedWords) and member.view.norm:
                if not any(member.has_norm_of(it) for it, _ in self._normed):
                    self._normed.append((member, []))
                next(its for it, its in self._normed if member.has_norm_of(it)).append(at)
        self.has_norms = bool(self._normed)

    def norms(self, columns: Ints, sample: Floats, slot: Ints, counts: Floats) -> list[Norm]:
        """The norms over some states, each of which gives the column at its `slot` a count."""
        norms = []
        for member, sharing in self._normed:
            homes, view = member.mass(columns, sample), member.view
            mass = member.mass(columns[slot], counts) - homes[slot]
            least = float(view.mass(member.idf[member.idf > 0].min(initial=1e3)))
            norms.append(Norm(np.array(sharing), homes.sum(), mass, least, view.length))
        return norms

    def with_stand_ins(self, options: ColumnStates, limit: float) -> ColumnStates:
        """With a further column for each stand-in, which proofs can use and evasions cannot."""
        for stand_in in self._stand_ins:
            counts = np.arange(1, limit // stand_in.price + 1)
            # Under a norm each count comes twice: as short as can be, and as long.
            times = np.hstack([0, *[counts] * (1 + self.has_norms)])
            pulls, norms = stand_in.pull[:, None] * times, []
            for norm, (member, (at, *_)) in zip(options.norms, self._normed, strict=True):
                view = member.view
                # However the additions are shared among words, each weighs between these.
                each = view.mass(view.frequency(counts)) / counts
                short = view.mass(stand_in.least[at]) * np.minimum.accumulate(each) * counts
                long = view.mass(stand_in.most[at]) * np.maximum.accumulate(each) * counts
                norms.append(replace(norm, mass=np.hstack([norm.mass, 0, short, long])))
            options = replace(
                options,
                first=np.append(options.first, options.first[-1] + len(times)),
                home=np.append(options.home, options.first[-1]),
                price=np.append(options.price, stand_in.price * times),
                floors=np.hstack([options.floors, pulls]),
                value=np.append(options.value, times),
                paid=np.append(options.paid, np.where(times > 0, np.inf, 0)),
                effects=np.hstack([options.effects, pulls]),
                norms=norms,
            )
        return options


def _shortlist(members: list[Member], space: Space) -> tuple[Ints, list[_StandIn]]:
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
        _StandIn(
            float(space.word_prices[ADD, words[rest]].min()),
            np.minimum(pulls[:, rest].min(axis=1), 0),
            idf[:, rest].min(axis=1),
            idf[:, rest].max(axis=1),
        )
        for band in by_band
        if len(rest := band[~is_listed[band]])
    ]
    return words[is_listed & is_useful], stand_ins
