"""Ranks the candidates, and spends the later folds only on those whose place is still open."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from stockade._util.arrays import Floats
from stockade.hardening.outcome import OVER_THE_LIMIT, merit_of
from stockade.hardening.search import FOLDS_IN_A_ROUND, CandidateSearch, Entry
from stockade.hardening.statistics import is_behind


def best_first(search: CandidateSearch, entries: Sequence[Entry]) -> Iterator[Entry]:
    """Those within the limit on loss, by falling merit.

    When the next is asked for, those that were dropped for trailing the last return to the race.
    """
    left = list(entries)
    while winner := _winner(search, left):
        yield winner
        left.remove(winner)


def _winner(search: CandidateSearch, entries: list[Entry]) -> Entry | None:
    """Give the leader and its best rival more folds, until no rival is left."""
    folds = len(search.folds)
    while True:
        # Of two equally good candidates the earlier wins.
        ranked = sorted(entries, key=lambda it: (-search.merit(it.trial), it.trial.loss))
        complete = (it for it in ranked if search.validation.is_complete(it.model))
        leader = next((it for it in complete if search.qualifies(it.trial)), None)
        reasons = {it: _why_out(search, it, leader) for it in ranked if it is not leader}
        if rival := next((it for it, reason in reasons.items() if not reason), None):
            _advance(search, rival, leader)
        elif leader and leader.attacks.folds < folds and not search.is_far_harder(leader):
            search.attack_up_to(leader, folds)
        else:
            for entry in entries:
                dropped = reasons.get(entry) if entry.attacks.folds < folds else None
                entry.trial = replace(entry.trial, dropped=dropped)
            return leader


def _advance(search: CandidateSearch, rival: Entry, leader: Entry | None) -> None:
    if not search.validation.is_complete(rival.model):
        search.train_further(rival, FOLDS_IN_A_ROUND)
        return
    assert leader is not None
    count = min(rival.attacks.folds, leader.attacks.folds) + FOLDS_IN_A_ROUND
    for entry in (leader, rival):
        search.attack_up_to(entry, count)


def _why_out(search: CandidateSearch, entry: Entry, leader: Entry | None) -> str | None:
    """Why a candidate is no rival to the leader, or None if it is one."""
    if search.validation.is_complete(entry.model):
        if not search.qualifies(entry.trial):
            return OVER_THE_LIMIT
        training = ""
    else:
        training = f", when trained in {len(entry.model.classifiers)} of {len(search.folds)} folds"
        if search.is_clearly_over(entry.model, entry.loss):
            return f"it clearly lost too much detection{training}"
    if leader and _trails(search, entry, leader):
        return f"it trailed the best candidate on the same samples{training}"
    return None


def _trails(search: CandidateSearch, entry: Entry, leader: Entry) -> bool:
    count = min(entry.trial.attacked, leader.trial.attacked)
    if entry.attacks.folds == leader.attacks.folds == len(search.folds):
        return True
    # Its figures stay in the report, where they must not seem to beat the winner's.
    if not count or search.merit(entry.trial) > search.merit(leader.trial):
        return False
    rows = search.folds.attacked[:count]
    leads = _merits(search, entry)[:count] - _merits(search, leader)[:count]
    return is_behind(search.folds.weights[rows] * leads, search.folds.units[rows])


def _merits(search: CandidateSearch, entry: Entry) -> Floats:
    found = entry.attacks.found
    return np.asarray(merit_of(found.bounds, found.padded, search.options.budget))
