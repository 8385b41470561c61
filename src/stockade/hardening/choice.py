"""Picks the winner among the candidates that were tried."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from stockade.attacks.tricks.outcome import TrickOutcome
from stockade.hardening.outcome import Trial
from stockade.hardening.race import best_first
from stockade.hardening.search import CandidateSearch, Entry
from stockade.hardening.statistics import tricks_at_stake, tricks_lost
from stockade.threat.limits import exceeds
from stockade.threat.tricks import label_of

# Candidates read a text alike, so where this many fail on the tricks, the rest would too.
_MOST_FAILING = 3
_FIRST_TRICKED = 20


def chosen_candidate(
    search: CandidateSearch, detection: float, must_shrink: bool
) -> tuple[Trial, Any] | None:
    """The winner and its model, or None for the baseline, whose `detection` is given."""
    size = search.options.max_features or np.inf
    small = [it for it in search.entries if it.candidate.feature_set.width <= size]
    # Here one must win whatever it loses, so every loss counts.
    for entry in small if must_shrink else ():
        search.train_further(entry)
    _attack_one_of_each(search)
    good = best_first(search, small)
    for entry in good if must_shrink else _better_than_baseline(search, good):
        # Where scores tie, the last fit may fall on the other side of the threshold than the folds.
        model, detected = search.validation.finished(entry.model)
        if not exceeds(detection - detected, search.options.max_loss):
            return entry.trial, model
        reason = f"it detected {detected:.1%} against the baseline's {detection:.1%}"
        _pass_over(search, entry, f"trained on all the training samples, {reason}")
    if not must_shrink:
        return None
    nearest = max(small, key=lambda entry: entry.trial.detection)
    search.attack_up_to(nearest, len(search.folds))
    nearest.trial = replace(nearest.trial, dropped=None)
    return nearest.trial, search.validation.finished(nearest.model)[0]


def _attack_one_of_each(search: CandidateSearch) -> None:
    """Even a defence that loses far too much should show, at its best, what that would buy."""
    for defence in dict.fromkeys(it.trial.defence for it in search.entries):
        its = (it for it in search.entries if it.trial.defence == defence)
        search.attack_up_to(min(its, key=lambda it: it.trial.loss), search.folds.opening)


def _better_than_baseline(search: CandidateSearch, entries: Iterable[Entry]) -> Iterator[Entry]:
    """Those that beat the baseline on hardness or on a trick, and lose to it on neither."""
    if search.baseline.padded is None:
        yield from filter(search.is_harder, entries)
        return
    baseline = cache(lambda: search.attacker.tricks(search.baseline_in_first_fold))
    max_loss, failed = search.options.max_loss, 0
    for place, entry in enumerate(entries):
        if search.is_softer(entry):
            if place == 0 and entry.trial.padded:
                reason = f"it is certified to detect {entry.trial.padded:.1%} under padding"
                _pass_over(search, entry, f"{reason}, but not to withstand as many changed words")
            continue
        new = _under_tricks(search, entry, old := baseline())
        if lost := tricks_lost(old, new, max_loss):
            was, now = (f"{it[lost[0]].detection_rate:.1%}" for it in (old, new))
            reason = f"under {label_of(lost[0])} it detected {now} against the baseline's {was}"
            _pass_over(search, entry, reason)
        elif search.is_harder(entry) or tricks_lost(new, old, max_loss):
            yield entry
            continue
        if (failed := failed + 1) == _MOST_FAILING:
            return


def _under_tricks(
    search: CandidateSearch, entry: Entry, baseline: Mapping[str, TrickOutcome]
) -> Mapping[str, TrickOutcome]:
    """A candidate under the tricks that bear on its fate, on as many samples as that takes."""
    max_loss, detector = search.options.max_loss, search.validation.in_first_fold(entry.model)
    at_stake = tricks_at_stake(baseline, max_loss)
    # One that is harder than the baseline need not gain under any trick.
    if (names := at_stake if search.is_harder(entry) else None) == set():
        return {}
    first = search.attacker.tricks(detector, names, _FIRST_TRICKED)
    if (gained := tricks_lost(first, baseline, max_loss)) and at_stake.issubset(gained):
        return first
    return search.attacker.tricks(detector, names)


def _pass_over(search: CandidateSearch, entry: Entry, reason: str) -> None:
    trial = entry.trial
    search.notes.append(
        f"A candidate ({trial.defence}, hardness {trial.hardness:.3g}) was passed over: {reason}."
    )
