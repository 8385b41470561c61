"""Attacks the watched model as its attackers might, so that a second model can learn the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stockade._util import progress
from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.cheapest import solved
from stockade.attacks.problem import Problem
from stockade.attacks.queries import answers
from stockade.attacks.tricks.filler import filler_for
from stockade.attacks.tricks.plans import plans
from stockade.attacks.tricks.questions import Questioner
from stockade.detectors.detector import Detector
from stockade.monitoring.watched_model import WatchedModel
from stockade.samples.containers import as_container, stacked, take_rows
from stockade.threat.edits import Edits
from stockade.threat.model import ThreatModel
from stockade.threat.tricks.rewrite import Rewrite

# How many flagged samples are attacked; fewer for a function or a filter, which may be slow.
_ATTACKED, _ATTACKED_IF_SLOW = 500, 40
# A search without a view of the model is dear, so it only makes up this many evasions.
_SEARCHED = 100
_BUDGET, _EFFORT = 50, 0.2
# The search of trees finds its evasions at once, and spends nearly all its work on proofs.
_DEEPER_EFFORT, _DEEPER_EFFORT_ON_TREES = 0.05, 0.001
# A longer padding is slow to score, and shows nothing new. So it is used only this often.
_LONG, _LONG_ONES = 5000, 3
_WIDEST_MIXED = 500

# Samples that pass, the row that each was made from, and their scores.
_Passed = tuple[Any, Ints, Floats]


@dataclass(frozen=True)
class Rehearsal:
    """Attack `samples` that the model accepts, with their `scores` and the rows they came from.

    The first `cheapest` of them are the cheapest evasions.
    """

    samples: Any
    sources: Ints
    scores: Floats
    cheapest: int


@dataclass(frozen=True)
class KnownEvasions:
    """The `samples` that an audit got through within its `budget`, and the rows they are from."""

    samples: Any
    sources: Ints
    budget: float


def rehearse(
    model: WatchedModel,
    samples: Any,
    judged: tuple[Floats, Bools],
    threat: ThreatModel | None,
    seed: int,
    known: KnownEvasions | None = None,
) -> Rehearsal | None:
    """Evade from the flagged samples, and help oneself to the others. None if nothing passes."""
    random, detector = np.random.default_rng(seed), model.detector()
    problem = Problem.of(
        detector, samples, threat, budget=_BUDGET, effort=_EFFORT, seed=seed, answers=judged
    )
    flagged = random.permutation(np.flatnonzero(problem.flagged))
    targets = np.sort(flagged[: _ATTACKED if detector.can_be_sent else _ATTACKED_IF_SLOW])
    problem = replace(problem, targets=targets, needs_bounds=False)
    with progress.task("Rehearsing attacks"):
        cheapest = list(_cheapest(problem, known))
        parts = [*cheapest, *_deeper(problem, model), *_tricked(problem, random)]
    parts = [it for it in (*parts, *_mixed(problem, random)) if len(it[1])]
    if not parts:
        return None
    found, sources, scores = zip(*parts, strict=True)
    whole = stacked(*map(as_container, found))
    count = sum(len(rows) for _, rows, _ in cheapest)
    return Rehearsal(whole, np.concatenate(sources), np.concatenate(scores), count)


def _cheapest(problem: Problem, known: KnownEvasions | None) -> Iterator[_Passed]:
    """The cheapest evasions. Those that an audit has sought are not sought again."""
    if known and len(at := np.flatnonzero(np.isin(known.sources, problem.flagged_targets))):
        scores, flagged = problem.detector.judge(take_rows(known.samples, at))
        at = at[~flagged]
        yield take_rows(known.samples, at), known.sources[at], scores[~flagged]
        if known.budget >= _BUDGET:
            return
        problem = replace(problem, targets=np.setdiff1d(problem.targets, known.sources[at]))
    if len(problem.targets):
        yield _passing(problem, solved(problem, _SEARCHED).best())


def _passing(problem: Problem, edits: Edits) -> _Passed:
    edits = edits.changing()
    edits = edits.take(np.flatnonzero(np.isfinite(problem.space.costs(edits))))
    scores, passes = answers(problem, edits)
    edits = edits.take(np.flatnonzero(passes))
    return problem.space.samples(edits) if len(edits) else None, edits.rows, scores[passes]


def _deeper(problem: Problem, model: WatchedModel) -> Iterator[_Passed]:
    """Evasions that go on until they score like a usual accepted sample."""
    accepted = problem.scores[~problem.flagged]
    if len(np.unique(accepted)) > 1:
        lower: Detector = replace(model, threshold=float(np.median(accepted))).detector()
        effort = _DEEPER_EFFORT if lower.forest is None else _DEEPER_EFFORT_ON_TREES
        harder = replace(problem, detector=lower, targets=problem.targets[::6], effort=effort)
        harder = replace(harder, flagged=problem.scores > lower.threshold)
        yield _passing(problem, solved(harder, _SEARCHED // 10).best())


def _tricked(problem: Problem, random: np.random.Generator) -> Iterator[_Passed]:
    """Each variant of each trick, and ordinary text pasted under a message."""
    if not (problem.space.table.texts and len(problem.targets)):
        return
    questioner = Questioner(problem)
    filler, rewrites = filler_for(problem, questioner), list[Rewrite]()
    for plan in plans(questioner, filler).values():
        share = len(problem.targets) // (2 if not plan.parts else 8) // len(plan.variants) + 1
        for it in plan.variants:
            rewrites += [it] * (min(share, _LONG_ONES) if it.added_length > _LONG else share)
    if filler.texts:
        pasted = (_pasted(filler.texts, random) for _ in range(2 * len(problem.targets)))
        rewrites += questioner.allowed([Rewrite("pasted", after=it) for it in pasted])
    rows = random.choice(problem.targets, len(rewrites))
    if rewrites:
        scores, passes = questioner.ask(rows, rewrites)
        if len(at := np.flatnonzero(passes)):
            yield questioner.samples(rows[at], [rewrites[it] for it in at]), rows[at], scores[at]


def _pasted(texts: Sequence[str], random: np.random.Generator) -> str:
    """A few of the texts. An outsider pastes others, so often some words are made unknown."""
    drawn = (texts[at][:_LONG] for at in random.integers(len(texts), size=random.integers(1, 6)))
    words = " ".join(drawn).split()
    is_new = random.random(len(words)) < random.uniform(-0.3, 0.5)
    return " ".join(it[::-1] if new else it for it, new in zip(words, is_new, strict=True))


def _mixed(problem: Problem, random: np.random.Generator) -> Iterator[_Passed]:
    """What blind tries come to: columns that take values seen elsewhere, rare ones as often."""
    space, columns = problem.space, problem.space.plain_columns
    if not (0 < len(columns) <= _WIDEST_MIXED and len(problem.targets)):
        return
    rows = random.choice(problem.targets, 2 * len(problem.targets))
    values = space.table.numbers[:, columns].toarray()
    old = values[rows]
    new = np.column_stack([random.choice(np.unique(it), len(rows)) for it in values.T])
    prices = space.prices_to(np.tile(columns, len(rows)), old.ravel(), new.ravel())
    is_changed = random.random(old.shape) < 1.5 * random.random((len(rows), 1))
    new = np.where(is_changed & np.isfinite(prices).reshape(old.shape), new, old)
    yield _passing(problem, space.edits_to(rows, columns, old, new))
