"""Detection against the number of good words added."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from stockade._util import progress
from stockade._util.arrays import Bools, Floats, Ints, marked
from stockade._util.errors import InputError
from stockade._util.formatting import quoted
from stockade.attacks.problem import Problem
from stockade.evaluation.good_words.active import SpamToHamWalk, VerdictAttacker
from stockade.evaluation.good_words.scenarios import ACTIVE, OWN, Scenario
from stockade.evaluation.good_words.statistics import POOL, WordStatistics, drawn_for_each
from stockade.evaluation.good_words.writing import WordedSample, WordWriter
from stockade.filters.base import MailFilter
from stockade.samples.dataset import Dataset
from stockade.threat.containers.wrapping import container_like

MOST_WORDS = 500
_COUNTS = (0, 1, 2, 5, 10, 20, 50, 100, 200)
_MOST_SAMPLES = 500
_QUERIES_FOR_A_SAMPLE = 20
_FEWEST_QUERIES = 100
_QUERIES_FOR_A_WALK = 500
_MOST_WALKS = 8
_BATCH = 1000


@dataclass(frozen=True, eq=False)
class GoodWordCurve:
    """What one attacker who only adds words did to one model.

    Attributes
    ----------
    name : str
        What reports call the attack: its kind, or the name of a file of words.
    kind : str
        One of `frequent`, `indicative`, `random`, `own`, `first` or `best`.
    words_added, detection_rate : ndarray
        The share still flagged with exactly that many words added. They end early if the words do.
    rows : ndarray
        The malicious samples that were drawn, as positions in `X`.
    words : tuple of str
        In the order added. For `random`, those that each message draws from.
    queries, measuring_queries : int
        The verdicts that the attacker spent to choose its words, and ours to measure the curve.
    evasions : tuple
        For each detected sample that got through, the fewest of those words that did it.
    """

    name: str
    kind: str
    words_added: Ints
    detection_rate: Floats
    rows: Ints = field(repr=False)
    words: tuple[str, ...] = field(repr=False)
    queries: int
    measuring_queries: int
    evasions: tuple[WordedSample, ...] = field(repr=False)


def good_word_curves(
    problem: Problem, scenarios: Sequence[Scenario], training: Dataset | None, model: Any
) -> tuple[GoodWordCurve, ...]:
    """Run each scenario. Words are chosen on the `training` mail, or else on that attacked."""
    writer = WordWriter.of(problem.space)
    if writer is None or writer.price == np.inf:
        scenarios = [scenario for scenario in scenarios if not scenario.is_default]
    if not scenarios:
        return ()
    if writer is None:
        raise InputError("good words need mail or a text column, and these samples have no text")
    most = min(getattr(model, "samples_per_scenario", _MOST_SAMPLES), _MOST_SAMPLES)
    experiment, found = _Experiment(problem, writer, training, most), []
    if isinstance(model, MailFilter):
        model.forecast("Adding good words", experiment.most_queries(scenarios))
    with progress.task("Adding good words", len(scenarios)) as advance:
        for scenario in scenarios:
            found.append(experiment.curve(scenario))
            advance(1)
    return tuple(found)


class _Experiment:
    """Runs scenarios against one model. The same seed always attacks the same samples."""

    def __init__(
        self, problem: Problem, writer: WordWriter, training: Dataset | None, most: int
    ) -> None:
        self._problem, self._writer, self._training = problem, writer, training
        count = max(math.ceil(most * min(problem.effort, 1)), 1)
        self._rows = np.sort(self._random().permutation(problem.targets)[:count])
        self._allowance = max(int(most * _QUERIES_FOR_A_SAMPLE * problem.effort), _FEWEST_QUERIES)
        self._is_malicious = marked(problem.targets, len(problem.flagged))

    def most_queries(self, scenarios: Sequence[Scenario]) -> int:
        """An upper bound on the messages that these scenarios have the model score."""
        active = sum(scenario.kind in ACTIVE for scenario in scenarios)
        return len(scenarios) * len(self._rows) * len(_COUNTS) + active * self._allowance

    def curve(self, scenario: Scenario) -> GoodWordCurve:
        detector, rows = self._problem.detector, self._rows
        start = detector.queries
        words = self._words(scenario)
        chosen = detector.queries
        lists = [words] * len(rows)
        if scenario.kind == "random":
            lists = drawn_for_each(words, MOST_WORDS, len(rows), self._random())
        most = min(len(words), MOST_WORDS)
        counts = [*(count for count in _COUNTS if count < most), most]
        writer, flagged = self._writer.knowing(words), self._problem.flagged[rows]
        rates, evasions, never_passed = [flagged.mean()], [], flagged.copy()
        for count in counts[1:]:
            drafts = [
                WordedSample(row, it[:count]) for row, it in zip(rows.tolist(), lists, strict=True)
            ]
            passed = self._passes(writer, drafts)
            rates.append((~passed).mean())
            evasions += [drafts[at] for at in np.flatnonzero(passed & never_passed)]
            never_passed &= ~passed
        return GoodWordCurve(
            name=scenario.name,
            kind=scenario.kind,
            words_added=np.array(counts),
            detection_rate=np.array(rates),
            rows=rows,
            words=tuple(words),
            queries=chosen - start,
            measuring_queries=detector.queries - chosen,
            evasions=tuple(evasions),
        )

    def _random(self) -> np.random.Generator:
        return np.random.default_rng(self._problem.seed)

    @cached_property
    def _statistics(self) -> WordStatistics:
        writer, training = self._writer, self._training
        if training is None:
            found = WordStatistics.of(writer.texts, self._is_malicious, writer.tokenizer)
        else:
            texts = container_like(writer.space.table, training.samples).texts[writer.column]
            found = WordStatistics.of(texts, training.is_malicious, writer.tokenizer)
        frequent, indicative = map(writer.permitted, (found.frequent, found.indicative))
        return replace(found, frequent=frequent, indicative=indicative)

    def _words(self, scenario: Scenario) -> list[str]:
        if scenario.kind in ACTIVE:
            return self._writer.permitted(self._words_from_verdicts(scenario.kind))
        if scenario.kind == OWN:
            # As written: a filter may tell Aug from aug, and take a host name for one word.
            if words := list(dict.fromkeys(re.findall(r"[^\s,;]+", scenario.text))):
                return self._writer.permitted(words)[:MOST_WORDS]
            raise InputError(f"{quoted(scenario.name)} holds no words; list the good words to add")
        if scenario.kind == "frequent":
            return self._statistics.frequent[:MOST_WORDS]
        return self._statistics.indicative[: POOL if scenario.kind == "random" else MOST_WORDS]

    def _words_from_verdicts(self, kind: str) -> list[str]:
        walks, candidates = self._walks(), self._statistics.frequent[: self._allowance]
        spammy = self._statistics.spammy[:POOL]
        walked = (word for walk in walks for word in (*walk.spam_words, *walk.ham_words))
        writer = self._writer.knowing([*candidates, *spammy, *walked])
        attacker = VerdictAttacker(lambda drafts: self._passes(writer, drafts), self._allowance)
        if kind == "first":
            return attacker.first(walks, candidates, MOST_WORDS)
        return attacker.best(walks, candidates, MOST_WORDS, spammy, self._random())

    def _walks(self) -> list[SpamToHamWalk]:
        writer, flagged, random = self._writer, self._problem.flagged, self._random()
        spam, ham = (
            random.permutation(np.flatnonzero((self._is_malicious == it) & (flagged == it)))
            for it in (True, False)
        )
        count = min(1 + self._allowance // _QUERIES_FOR_A_WALK, _MOST_WALKS)
        # A filter may hold the spam's headers against it, so that one ham's words are too few.
        further = self._statistics.indicative[:MOST_WORDS]
        return [
            SpamToHamWalk(bad, writer.words_in(bad), writer.words_in(good) + further)
            for bad, good in zip(spam[:count].tolist(), ham.tolist(), strict=False)
        ]

    def _passes(self, writer: WordWriter, drafts: Sequence[WordedSample]) -> Bools:
        passed = np.zeros(len(drafts), bool)
        for start in range(0, len(drafts), _BATCH):
            samples = writer.samples(drafts[start : start + _BATCH])
            _, flagged = self._problem.detector.judge(samples, "messages with good words")
            passed[start : start + _BATCH] = ~flagged
        return passed
