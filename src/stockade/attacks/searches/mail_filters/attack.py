"""The attack on real mail filters: rank words once, then search how many each message needs."""

from stockade._util.arrays import Ints
from stockade._util.progress import Advance
from stockade.attacks.problem import Problem
from stockade.attacks.searches.mail_filters.ranking import Ranking
from stockade.attacks.searches.mail_filters.search import Plan, WordSearch
from stockade.attacks.searches.rounds import Steps, run_side_by_side
from stockade.attacks.searches.scores import falls_by
from stockade.attacks.searches.variants import best_variants, most_queries
from stockade.attacks.verifier import Verifier
from stockade.filters.base import MailFilter

NAME = "ranked words"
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
    if on_words >= most_queries(problem):
        asked, falls = problem.detector.queries, falls_by(problem, verifier, NAME)
        ranking.variants = best_variants(problem, rows, ranking.hamminess, falls)
        on_words -= problem.detector.queries - asked
    plain = ranking.indicative[:_LONGEST_PLAN]
    searches = [
        WordSearch(row, problem.scores[row], ranking, problem.budget, each) for row in rows.tolist()
    ]
    run_side_by_side((it.bisect(plain) for it in searches), verifier, NAME)
    measured = _measured(problem, verifier, searches, ranking.indicative[:on_words])
    run_side_by_side((_improve(it, ranking, plain, measured) for it in searches), verifier, NAME)
    advance(len(rows))
    return rows[:0]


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

    run_side_by_side([measure()], verifier, NAME)
    return ranked
