"""Ranks words once, and then searches how many of them each message needs. It proves nothing.

All searches advance together, so the filter gets whole batches.
"""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade._util.progress import Advance
from stockade.attacks.problem import Judge, Problem
from stockade.attacks.solvers.filters.ranking import Ranking
from stockade.attacks.solvers.filters.search import Plan, Steps, WordSearch
from stockade.attacks.verifier import Verifier
from stockade.filters.base import MailFilter
from stockade.threat.edits import Edits

NAME = "ranked words"
# Messages with attachments are large.
_MESSAGES_AT_ONCE = 500
_LONGEST_PLAN = 1000


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    mail_filter = problem.detector.parts.head
    if not isinstance(mail_filter, MailFilter):
        return rows
    each = int(mail_filter.allowance.per_sample * problem.effort)
    on_words = int(mail_filter.allowance.on_words * problem.effort)
    if not (each and problem.budget):
        return rows[:0]
    mail_filter.forecast("The search for evasions", each * len(rows) + on_words)

    ranking = Ranking(problem)
    plain = ranking.indicative[:_LONGEST_PLAN]
    searches = [
        WordSearch(row, problem.scores[row], ranking, problem.budget, each) for row in rows.tolist()
    ]
    _run(verifier, ((it, it.bisect(plain)) for it in searches))
    measured = _measured(problem, verifier, searches, ranking.indicative[:on_words])
    _run(verifier, ((it, _improve(it, ranking, plain, measured)) for it in searches))
    advance(len(rows))
    return rows[:0]


def descend(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    """A filter is never a surrogate or a member of a committee."""
    return False


def _improve(search: WordSearch, ranking: Ranking, plain: Plan, measured: Plan) -> Steps[None]:
    additions = ranking.new_to(search.row, measured or plain, _LONGEST_PLAN)
    disguises = ranking.disguises(search.row)
    mixed = sorted([*additions, *disguises], key=ranking.worth, reverse=True)
    for plan in (additions, mixed, disguises):
        yield from search.bisect(plan)
    # Before the dearer steps, so that no curve lies above that of the plain good-word attack.
    yield from search.sweep(plain)
    yield from search.refine(additions)


def _measured(
    problem: Problem, verifier: Verifier, searches: list[WordSearch], words: Plan
) -> Plan:
    """The words by their effect on a message that is barely spam: a blatant one shows none."""
    ranked: Plan = []
    if not words:
        return ranked
    nearest = sorted(searches, key=lambda it: it.nearest[0])[: len(searches) // 4 + 1]
    # The words that a message already has cannot be measured on it.
    probe = min(nearest, key=lambda it: len(problem.space.table.texts[0][it.row]))

    def measure() -> Steps[None]:
        own, probe.left = probe.left, len(words)
        ranked.extend((yield from probe.by_effect(probe.nearest[1], words)))
        probe.left = own

    _run(verifier, [(probe, measure())])
    return ranked


def _run(verifier: Verifier, jobs: Iterable[tuple[WordSearch, Steps[None]]]) -> None:
    waiting = [(it, steps, plans) for it, steps in jobs if (plans := next(steps, None))]
    while waiting:
        asked = [(search.row, plan) for search, _, plans in waiting for plan in plans]
        answers = iter(_answers(verifier, asked))
        answered, waiting = waiting, []
        for search, steps, plans in answered:
            with suppress(StopIteration):
                waiting.append((search, steps, steps.send(list(islice(answers, len(plans))))))


def _answers(verifier: Verifier, asked: list[tuple[int, Plan]]) -> list[tuple[float, bool]]:
    answers: list[tuple[float, bool]] = []
    for start in range(0, len(asked), _MESSAGES_AT_ONCE):
        rows, plans = zip(*asked[start : start + _MESSAGES_AT_ONCE], strict=True)
        scores, passes = verifier.submit(Edits.of(np.array(rows), plans), NAME)
        answers += zip(scores.tolist(), passes.tolist(), strict=True)
    return answers
