"""Finds what to pad with: the benign samples examined, and the words that help most."""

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
    passing = np.setdiff1d(np.flatnonzero(~problem.flagged), problem.targets)
    benign = passing[np.argsort(problem.scores[passing], kind="stable")]
    vocabulary = space.vocabulary
    words = _weighed(problem, columns)
    is_weighed = words is not None
    words = _typical_of(problem, columns, benign) if words is None else words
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
    texts = (space.table.texts[column][row] for row in benign.tolist() for column in columns)
    return Filler(list(dict.fromkeys(filter(None, texts))), words)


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


def _typical_of(problem: Problem, columns: list[int], benign: Ints) -> list[str]:
    """The words that are likelier in a benign sample than in a malicious one, by how much."""
    random, space = np.random.default_rng(problem.seed), problem.space
    classes = [random.permutation(it)[:_MOST_TEXTS_COUNTED] for it in (benign, problem.targets)]
    words, gains = [], []
    for column in columns:
        lexicon, texts = space.lexicons[column], space.table.texts[column]
        good, bad = (
            ((lexicon.counts([texts[row] for row in rows]) > 0).sum(axis=0) + 1) / (len(rows) + 2)
            for rows in classes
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
