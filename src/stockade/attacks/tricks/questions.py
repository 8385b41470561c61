"""Writes tricked samples as far as the threat model allows, and asks the user's model."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.detectors.detector import ScoringError
from stockade.threat.containers.mail import MailList
from stockade.threat.edits import Edits
from stockade.threat.text.kinds import ADD, DISGUISE
from stockade.threat.tricks.rewrite import Rewrite


class Questioner:
    """Puts rewritten samples to the model, and counts its `queries` and those that it `refused`.

    `columns` are the texts that may change.
    """

    def __init__(self, problem: Problem) -> None:
        space = problem.space
        self._detector, self._table = problem.counting_afresh().detector, space.table
        self.columns = [column for column in space.table.texts if space.limits.movable[column]]
        self.may_add, self._may_respell = (
            any(space.word_price(column, kind) < math.inf for column in self.columns)
            for kind in (ADD, DISGUISE)
        )
        self.is_mail = isinstance(space.table, MailList)
        self._keep = space.keep
        self.refused = 0

    @property
    def queries(self) -> int:
        return self._detector.queries

    def allowed(self, rewrites: list[Rewrite]) -> list[Rewrite]:
        """Those that the threat model allows, sparing the words that it keeps."""
        return [
            replace(it, keep=self._keep)
            for it in rewrites
            if (self.may_add or not it.added_length) and (self._may_respell or not it.respellings)
        ]

    def passing(self, samples: Any) -> tuple[Ints, Floats]:
        """The rows of these other samples that the model passes, and their scores."""
        scores, flagged = self._detector.judge(samples, "the reference samples")
        return np.flatnonzero(~flagged), scores[~flagged]

    def ask(self, rows: Ints, rewrites: Sequence[Rewrite]) -> tuple[Floats, Bools]:
        """Each rewritten row's score (infinite if the model fails), and whether it passes."""
        try:
            with warnings.catch_warnings(action="ignore"):
                samples = self._samples(rows, rewrites)
                scores, flagged = self._detector.judge(samples, "some rewritten samples")
            return scores, ~flagged
        except ScoringError:
            if len(rows) == 1:
                self.refused += 1
                return np.full(1, np.inf), np.zeros(1, bool)
        half = len(rows) // 2
        first, rest = self.ask(rows[:half], rewrites[:half]), self.ask(rows[half:], rewrites[half:])
        return np.append(first[0], rest[0]), np.append(first[1], rest[1])

    def _samples(self, rows: Ints, rewrites: Sequence[Rewrite]) -> Any:
        table, pairs = self._table, list(zip(rows.tolist(), rewrites, strict=True))
        if self.is_mail:
            return [rewrite.on_message(table.raw[row]) for row, rewrite in pairs]
        free = self.columns
        texts = {
            column: [rewrite(its[row]) if column in free else its[row] for row, rewrite in pairs]
            for column, its in table.texts.items()
        }
        return table.rebuild(Edits.none(rows), texts)
