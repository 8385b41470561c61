"""A silent second model, which has learnt to tell the first one's evasions from clean samples."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.monitoring.cusum import Cusum
from stockade.monitoring.profiles.profile import Profile
from stockade.monitoring.reference import Reference, ScoredBatch
from stockade.monitoring.signals.base import Cut, Signal, Trials
from stockade.monitoring.signals.trees import StoredTrees
from stockade.samples.containers import take_rows

_FOLDS = 4
_FEWEST = 10
_FAR = 1e30
# The log-odds from which a sample is an attack, and not merely new.
_TELLING = 3.0
_STRANGE_TEXTS, _STRANGE_LENGTHS = 600, (4, 1500)


@dataclass(frozen=True)
class SecondModel(Signal):
    """Its `trees` read a sample's description and score. Nobody sees their answers to probe them.

    Honest text from another source looks padded too, so `text_trees` tell such text from attacks.
    """

    name = "second model"
    meaning = "looked like evasions of this model"

    trees: StoredTrees
    text_trees: StoredTrees | None
    rate: Cut

    @classmethod
    def of(cls, reference: Reference) -> Self | None:
        attacks, is_clean = reference.rehearsal, ~reference.flagged[reference.studied]
        if attacks is None or min(len(attacks.sources), is_clean.sum()) < _FEWEST:
            return None
        # A table of words flatters the texts that it was made from, so each gets one without them.
        folds = reference.groups % (_FOLDS if reference.profile.words else 1)
        profiles = {it: reference.profile_from(folds != it) for it in np.unique(folds).tolist()}
        rows = reference.studied[is_clean]
        clean = take_rows(reference.samples, rows), reference.scores[rows], folds[is_clean]
        evasions = _held_out(profiles, attacks.samples, attacks.scores, folds[attacks.sources])
        trees, text_trees = (
            StoredTrees.between(_held_out(profiles, *clean), evasions, reference.seed),
            None,
        )
        if reference.profile.words:
            strange = reference.profile.describe_texts(_strange_texts(reference))[0]
            text_trees = StoredTrees.between(
                strange, _of_text(reference.profile, evasions), reference.seed
            )
        unseen = trees(_inputs(reference.batch, reference.unseen))
        return cls(trees, text_trees, Cut.among(unseen))

    def observe(self, batch: ScoredBatch, memory: Any) -> Trials:
        suspicions = self.trees(inputs := _inputs(batch, batch.accepted))
        grades, is_telling = self.rate.grades(suspicions), suspicions > _TELLING
        if self.text_trees and batch.profile and len(at := np.flatnonzero(grades)):
            odds = self.text_trees(_of_text(batch.profile, inputs[at]))
            is_telling[at], grades[at[odds < 0]] = odds > _TELLING, 1
        return Trials.of(batch.accepted, grades, suspicions, is_telling)

    def cusum(self, risk: float, horizon: int) -> Cusum:
        return Cusum.for_ranks(self.rate.signals, self.rate.trials, risk, horizon)


def _inputs(batch: ScoredBatch, rows: Ints) -> Floats:
    return _with_scores(batch.described.numbers[rows], batch.scores[rows])


def _with_scores(numbers: Floats, scores: Floats) -> Floats:
    return np.column_stack([numbers, scores.clip(-_FAR, _FAR)])


def _of_text(profile: Profile, inputs: Floats) -> Floats:
    return np.ascontiguousarray(inputs[:, len(profile.columns.names) : -1])


def _held_out(profiles: dict[int, Profile], samples: Any, scores: Floats, folds: Ints) -> Floats:
    """The inputs for these samples, each by the profile of its fold."""
    parts = ((profiles[it], np.flatnonzero(folds == it)) for it in np.unique(folds).tolist())
    return np.vstack(
        [_with_scores(it.describe(take_rows(samples, at)).numbers, scores[at]) for it, at in parts]
    )


def _strange_texts(reference: Reference) -> list[str]:
    """Stand-ins for those of another source: a mix of unknown words and those of both classes."""
    random, flagged = np.random.default_rng(reference.seed), reference.flagged[reference.studied]
    texts = reference.profile.columns.text(reference.studied_samples)

    def words_where(is_used: Bools) -> Any:
        return np.array(" ".join(take_rows(texts, np.flatnonzero(is_used))).split() or [""], object)

    good, bad, found = words_where(~flagged), words_where(flagged), []
    for count in np.geomspace(*_STRANGE_LENGTHS, _STRANGE_TEXTS).astype(np.int64):
        is_bad = random.random(count) < random.uniform(0, 0.8)
        is_new = random.random(count) < random.uniform(0.05, 0.6)
        words = np.where(is_bad, random.choice(bad, count), random.choice(good, count))
        words[is_new] = [it[::-1] for it in words[is_new]]
        found.append(" ".join(words))
    return found
