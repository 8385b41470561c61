"""Tells whether a user's model was fitted on the samples, by comparing it with copies of it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.libraries import library_of
from stockade.detectors.pipeline.parts import objects_in
from stockade.hardening.statistics import Predictions

# A model that was fitted on the samples makes at most this share of an unseen copy's mistakes,
_FEWER_MISTAKES = 0.8
# and takes after a copy that saw them at least this much. Other models reach about a half.
_LIKENESS = 0.65
# Where training on a sample moves its score by less than this, in standard deviations, nothing is
# learnt by heart, and any two models look alike.
_LEAST_PULL = 0.03
# A model and a true copy differ by at most so many times what two copies differ by: in each
# sample's score, and in a class's mean score.
_SCATTER, _SHIFT = 3.0, 0.5
# A shift that small, in standard deviations of the scores, moves few verdicts.
_SLIGHT_SHIFT = 0.12
# Bagging and early stopping make the count of training samples vary a little.
_MORE_SAMPLES = 1.15


def has_memorised(
    own: Predictions, in_sample: Predictions, out_of_fold: Predictions, truth: Bools
) -> bool:
    """Whether a model does better on these samples than on new ones, for having seen them.

    Doing better than a copy is not enough, since it may have learnt from more data. It must also
    share the quirks that a copy shows only on samples that it was trained on.
    """
    scores = np.column_stack([it.scores for it in (own, in_sample, out_of_fold)])
    if truth.all() or not truth.any() or not np.isfinite(scores).all():
        return False
    # Pairs in the wrong order show it too where the model's threshold is not the copy's.
    mistakes, unseen_mistakes = (
        np.array([(it.flagged != truth).sum(), 1 - roc_auc_score(truth, it.scores)])
        for it in (own, out_of_fold)
    )
    if (mistakes >= _FEWER_MISTAKES * unseen_mistakes).all():
        return False
    theirs, seen, unseen = (scores - scores.mean(axis=0)).T
    of_seen, of_unseen = np.linalg.lstsq(np.column_stack([seen, unseen]), theirs, rcond=None)[0]
    if np.where(truth, seen - unseen, unseen - seen).mean() < _LEAST_PULL * unseen.std():
        return False
    direction = unseen / (np.linalg.norm(unseen) or 1)
    their_quirks, quirks = (it - direction * (direction @ it) for it in (theirs, seen))
    full_likeness = np.linalg.norm(their_quirks) * np.linalg.norm(quirks)
    return bool(
        their_quirks @ quirks > _LIKENESS * full_likeness
        and of_seen > _LIKENESS * (of_seen + of_unseen)
    )


def scores_alike(
    own: Floats, copy: Floats, folds: Sequence[tuple[Ints, Floats]], truth: Bools, surplus: float
) -> bool:
    """Whether a model scores its training samples as a copy does that was trained on them too.

    `folds` has the rows that each smaller copy was trained on, and its scores for them. They show
    how far true copies differ, and how scores drift with more data. The model may have been given
    `surplus` times the copy's samples.
    """
    steps = np.log(surplus) / np.log(len(copy) / np.mean([len(rows) for rows, _ in folds]))
    rounding = 1e-6 * np.abs(copy).max()
    for side in (truth, ~truth):
        gaps = [(copy[rows] - scores)[side[rows]] for rows, scores in folds]
        usual, drifts = _size(np.concatenate(gaps)) + rounding, [it.mean() for it in gaps]
        left = (own - copy)[side] - steps * np.mean(drifts)
        allowed_shift = max(_SHIFT * usual + 3 * np.std(drifts), _SLIGHT_SHIFT * copy.std())
        if _size(left) > _SCATTER * usual or abs(left.mean()) > allowed_shift:
            return False
    return True


def learnt_from_more(model: Any, copy: Any, surplus: float) -> bool:
    """Whether the model records more training samples, or weight, than `surplus` times the copy's.

    Scores cannot show that for a model that fits every training sample, as deep trees do.
    """
    theirs, ours = (max(_training_sizes(it), default=0) for it in (model, copy))
    return theirs > _MORE_SAMPLES * surplus * ours


def _training_sizes(model: Any) -> Iterator[float]:
    for part in objects_in(model):
        yield from library_of(part).training_sizes(part)


def _size(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
