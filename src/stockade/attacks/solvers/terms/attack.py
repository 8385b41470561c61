"""An evasion and a lower bound for a linear model on TF-IDF or n-grams."""

import numpy as np

from stockade._util.arrays import Floats, Ints, batches
from stockade._util.progress import Advance
from stockade.attacks.checks.views import Margins, checked_boundary
from stockade.attacks.problem import Judge, Problem
from stockade.attacks.solvers.terms.bounds import TermBounds
from stockade.attacks.solvers.terms.messages import Message, Terms
from stockade.attacks.solvers.terms.search import TermSearch
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.terms import TermView, term_view
from stockade.threat.edits import Edits
from stockade.threat.limits import exceeds
from stockade.threat.space import EditedSamples

NAME = "terms"
_MESSAGES_AT_ONCE = 100


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    if (prepared := _prepare(problem, rows)) is None:
        return rows
    view, terms, messages = prepared
    search, bounds = TermSearch(problem, view, terms), TermBounds(view, terms, problem.budget)
    margins, _ = known = _margins(view, messages)

    def margins_of(contents: EditedSamples) -> Margins:
        return _margins(view, [Message(text, terms) for text in contents.texts[view.column]])

    boundary = checked_boundary(problem, verifier, rows, known, margins_of)
    if boundary is None:
        return rows

    rejected = []
    for batch in batches(np.ones(len(rows), np.int64), _MESSAGES_AT_ONCE):
        found, proven = {}, []
        for at in range(len(rows))[batch]:
            message, aim = messages[at], margins[at] - boundary.enough[at]
            draft = search.cheapest(message, aim, by_margin=False)
            proven.append(bounds.of(message, margins[at] - boundary.least[at], search.cost(draft)))
            if exceeds(min(search.cost(draft), 2 * problem.budget), proven[-1]):
                draft = min(draft, search.cheapest(message, aim, by_margin=True), key=search.cost)
            if draft is not None:
                found[rows[at]] = search.changes(message, draft)
        verifier.prove(rows[batch], np.array(proven))
        edits = Edits.of(list(found), list(found.values()))
        rejected.append(edits.rows[~verifier.submit(edits, NAME)[1]])
        advance(len(proven) - len(rejected[-1]))
    return np.concatenate(rejected)


def descend(problem: Problem, rows: Ints, budgets: Floats, judge: Judge) -> bool:
    if (prepared := _prepare(problem, rows)) is None:
        return False
    view, terms, messages = prepared
    search = TermSearch(problem, view, terms)
    paths = {at: search.lowest_within(message, budgets) for at, message in enumerate(messages)}
    for budget in budgets:
        changes = [search.changes(messages[at], next(path)) for at, path in paths.items()]
        passes = judge(Edits.of(rows[list(paths)], changes), budget)
        paths = {at: paths[at] for at, passed in zip(paths, passes, strict=True) if not passed}
    return True


def _margins(view: TermView, messages: list[Message]) -> Margins:
    margins, sizes = np.array([view.margin(*message.counts((), ())) for message in messages]).T
    return margins, sizes


def _prepare(problem: Problem, rows: Ints) -> tuple[TermView, Terms, list[Message]] | None:
    space, head = problem.space, linear_head(problem.detector)
    view = term_view(head, feature_steps(problem.detector), problem.trace) if head else None
    if view is None:
        return None
    terms = Terms(view, space)
    return view, terms, [Message(space.table.texts[view.column][row], terms) for row in rows]
