"""Finds what to pad with: benign samples, and the words that help most."""

from itertools import chain

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.tricks.questions import Questioner
from stockade.detectors.views.linear import feature_steps, linear_head
from stockade.detectors.views.terms import term_view
from stockade.filters.base import MailFilter
from stockade.threat.tricks.base import Filler
from stockade.threat.tricks.rewrite import Rewrite

_MOST_TEXTS_COUNTED = 2000
_WORDS_MEASURED = 300


def filler_for(problem: Problem, questioner: Questioner) -> Filler:
    """The attacker's padding for the text columns that may change."""
    space, columns = problem.space, questioner.columns
    if not columns:
        return Filler(is_closed=True)
    benign = _benign_texts(problem, questioner)
    vocabulary = space.vocabulary
    words = _weighed(problem, columns)
    is_weighed = words is not None
    words = _typical_of(problem, benign) if words is None else words
    if vocabulary is not None:
        ranks = {word.lower(): rank for rank, word in enumerate(words)}
        helpful = sorted(
            (it for it in vocabulary if it.lower() in ranks), key=lambda it: ranks[it.lower()]
        )
        # Of a linear model we know that the others do not help.
        words = list(dict.fromkeys([*helpful, *(() if is_weighed and helpful else vocabulary)]))
    is_filter = isinstance(problem.detector.parts.head, MailFilter)
    if questioner.may_add and not (is_weighed or is_filter):
        words = _measured(problem, questioner, columns[0], words)
    if vocabulary is not None:
        return Filler((), words, is_closed=True)
    texts = chain.from_iterable(zip(*benign.values(), strict=True))
    return Filler(list(dict.fromkeys(filter(None, texts))), words)


def _benign_texts(problem: Problem, questioner: Questioner) -> dict[int, list[str]]:
    """By column, the texts that pass, examined or in the reference, with the lowest score first."""
    rows = np.setdiff1d(np.flatnonzero(~problem.flagged), problem.targets)
    sources = [(problem.space.table, rows, problem.scores[rows])]
    if problem.reference is not None and questioner.may_add:
        sources.append((problem.reference, *questioner.passing(problem.reference.raw)))
    samples = [(table, row) for table, its, _ in sources for row in its.tolist()]
    order = np.argsort(np.concatenate([scores for _, _, scores in sources]), kind="stable")
    ranked = [samples[at] for at in order]
    return {at: [table.texts[at][row] for table, row in ranked] for at in questioner.columns}


def _weighed(problem: Problem, columns: list[int]) -> list[str] | None:
    """The terms that lower a linear model's score, by how far. None for other models."""
    head = linear_head(problem.detector)
    view = head and term_view(head, feature_steps(problem.detector), problem.pipeline)
    if not view or view.column not in columns:
        return None
    gains = -view.weights * (1 if view.norm else view.idf)
    if view.norm and not (gains > 0).any():
        # Where texts are scaled to one length, even a word without weight dilutes the others.
        gains = gains - gains.min()
    return list(view.vectorizer.get_feature_names_out()[_gainful(gains)])


def _typical_of(problem: Problem, benign: dict[int, list[str]]) -> list[str]:
    """The words that are likelier in a benign sample than in a malicious one, by how much."""
    random, space = np.random.default_rng(problem.seed), problem.space
    count = len(next(iter(benign.values())))
    classes = [random.permutation(it)[:_MOST_TEXTS_COUNTED] for it in (count, problem.targets)]
    words, gains = [], []
    for column, passing in benign.items():
        lexicon = space.lexicons[column]
        good, bad = (
            ((lexicon.counts([texts[row] for row in rows]) > 0).sum(axis=0) + 1) / (len(rows) + 2)
            for texts, rows in zip((passing, space.table.texts[column]), classes, strict=True)
        )
        words += lexicon.words
        gains.append(np.log(good / bad) * lexicon.addable)
    return list(dict.fromkeys(words[at] for at in _gainful(np.concatenate(gains))))


def _measured(problem: Problem, questioner: Questioner, column: int, words: list[str]) -> list[str]:
    """The words, with the first ones in the order of their effect on one short message."""
    rows, texts = problem.flagged_targets, problem.space.table.texts[column]
    # Never more queries than a few for each sample, since they may be slow.
    count = min(int(min(_WORDS_MEASURED, 10 * len(rows)) * problem.effort), len(words))
    if not count:
        return words
    nearest = rows[np.argsort(problem.scores[rows], kind="stable")][: len(rows) // 4 + 1]
    probe = min(nearest.tolist(), key=lambda row: len(texts[row]))
    rewrites = [Rewrite(word, before=word, after=word) for word in words[:count]]
    scores, _ = questioner.ask(np.full(count, probe), rewrites)
    order = np.argsort(scores, kind="stable")
    return [words[at] for at in order if scores[at] <= problem.scores[probe]] + words[count:]


def _gainful(gains: Floats) -> Ints:
    return np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]
