"""First-N and best-N: good words found from a filter's verdicts alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from stockade._util.arrays import Bools
from stockade.evaluation.good_words.writing import WordedSample

# Whether each message gets through. It is all that these attackers see of the model.
Passes = Callable[[Sequence[WordedSample]], Bools]

_BATCH = 200
_TRIAL_WORDS = 20
_BALLAST_SIZES = (1, 2, 1, 4, 1, 2, 8)
_MOST_BALLASTS = 120


@dataclass(frozen=True)
class SpamToHamWalk:
    """A path from a flagged spam to a ham: its words go one by one, and then the ham's come."""

    row: int
    spam_words: list[str]
    ham_words: list[str]

    def __len__(self) -> int:
        return len(self.spam_words) + len(self.ham_words)

    def after(self, steps: int) -> WordedSample:
        added = self.ham_words[: max(steps - len(self.spam_words), 0)]
        return WordedSample(self.row, added, self.spam_words[:steps])


class VerdictAttacker:
    """Finds good words by asking for verdicts on a witness: a message that is barely spam.

    Once it has a witness, it stops at `allowance` queries.
    """

    def __init__(self, passes: Passes, allowance: int) -> None:
        self._passes, self._left = passes, allowance

    def first(self, walks: list[SpamToHamWalk], candidates: list[str], wanted: int) -> list[str]:
        """The first candidates that let a barely-spam message through."""
        witness = self._barely_spam(walks, candidates)
        return [] if witness is None else self._flipping(witness, candidates, wanted)[:wanted]

    def best(
        self,
        walks: list[SpamToHamWalk],
        candidates: list[str],
        wanted: int,
        spammy: list[str],
        random: np.random.Generator,
    ) -> list[str]:
        """Of such candidates, those that offset the most added spam, strongest first."""
        witness = self._barely_spam(walks, candidates)
        if witness is None:
            return []
        # Half of the queries are kept for ranking.
        good = self._flipping(witness, candidates[: max(self._left // 2, 0)], len(candidates))
        tiers, ballast = [good], sorted(set(spammy) - set(good))
        for turn in range(_MOST_BALLASTS if good and ballast else 0):
            size = _BALLAST_SIZES[turn % len(_BALLAST_SIZES)]
            added = [ballast[at] for at in random.integers(len(ballast), size=size)]
            tiers = self._refined(tiers, witness.plus(*added))
        return [word for tier in tiers for word in tier][:wanted]

    def _ask(self, drafts: Sequence[WordedSample]) -> Bools:
        self._left -= len(drafts)
        return self._passes(drafts)

    def _barely_spam(
        self, walks: list[SpamToHamWalk], candidates: list[str]
    ) -> WordedSample | None:
        """A flagged message that is one word from passing. All walks are halved together."""
        walks = list(compress(walks, self._ask([walk.after(len(walk)) for walk in walks])))
        if not walks:
            return None
        flagged, passing = np.zeros(len(walks), int), np.array([len(walk) for walk in walks])
        while len(wide := np.flatnonzero(passing - flagged > 1)):
            middle = (flagged + passing)[wide] // 2
            passed = self._ask([walks[at].after(it) for at, it in zip(wide, middle, strict=True)])
            passing[wide[passed]], flagged[wide[~passed]] = middle[passed], middle[~passed]
        witnesses = [walk.after(steps) for walk, steps in zip(walks, flagged, strict=True)]
        # The one nearest to the threshold shows the most good words.
        trials = [it.plus(word) for it in witnesses for word in candidates[:_TRIAL_WORDS]]
        return witnesses[int(self._ask(trials).reshape(len(walks), -1).sum(axis=1).argmax())]

    def _flipping(self, witness: WordedSample, candidates: list[str], wanted: int) -> list[str]:
        """The candidates that make the witness pass, until `wanted` are found."""
        found: list[str] = []
        for start in range(0, len(candidates), _BATCH):
            if len(found) >= wanted or self._left <= 0:
                break
            batch = candidates[start : start + min(_BATCH, self._left)]
            found += compress(batch, self._ask([witness.plus(word) for word in batch]))
        return found

    def _refined(self, tiers: list[list[str]], weighted: WordedSample) -> list[list[str]]:
        """Split the tiers, which run from strong to weak, where words stop offsetting the spam."""
        if len(tiers) > self._left or all(len(tier) == 1 for tier in tiers):
            return tiers
        strong = int(self._ask([weighted.plus(tier[0]) for tier in tiers]).sum())
        start, end = max(strong - 1, 0), strong + 1
        if sum(map(len, tiers[start:end])) > self._left:
            return tiers
        parts = []
        for tier in tiers[start:end]:
            passed = self._ask([weighted.plus(word) for word in tier])
            parts += [list(compress(tier, passed)), list(compress(tier, ~passed))]
        return [*tiers[:start], *filter(None, parts), *tiers[end:]]
