"""Writes tricked samples as far as the threat model allows, and asks the user's model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.queries import judged_in_halves
from stockade.detectors.detector import ScoringError
from stockade.threat.containers.base import Texts
from stockade.threat.containers.mail import MailList
from stockade.threat.edits import Edits
from stockade.threat.text.kinds import ADD, DISGUISE
from stockade.threat.tricks.rewrite import Rewrite


class Questioner:
    """Puts rewritten samples to the model, and counts its `queries`.

    `columns` are the texts that may change. `failed_rows` gains the row of each that it fails on.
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
        self._keep, self._rules, self._limits = space.keep, space.rules, space.limits
        self.failed_rows: list[int] = []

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
        """Each rewritten row's score, and whether it passes.

        The score is infinite if the model fails, or if the row breaks a rule between columns.
        """

        def keeping_rules(batch: Ints) -> Ints:
            if self._rules is None:
                return batch
            texts = self._texts(rows[batch], [rewrites[at] for at in batch])
            cells = self._rules.cells(Edits.none(rows[batch]), texts)
            return batch[self._rules.are_kept(rows[batch], cells, self._limits)]

        def note_failure(batch: Ints, _: ScoringError) -> None:
            if len(batch) == 1:
                self.failed_rows.append(int(rows[batch[0]]))

        return judged_in_halves(
            self._detector,
            [np.arange(len(rows))],
            lambda batch: self.samples(rows[batch], [rewrites[at] for at in batch]),
            "some rewritten samples",
            note_failure,
            keeping_rules,
        )

    def samples(self, rows: Ints, rewrites: Sequence[Rewrite]) -> Any:
        """These rows, each after its rewrite."""
        if self.is_mail:
            pairs = zip(rows.tolist(), rewrites, strict=True)
            return [rewrite.on_message(self._table.raw[row]) for row, rewrite in pairs]
        edits, texts = Edits.none(rows), self._texts(rows, rewrites)
        if self._rules:
            edits = self._rules.completed(edits, self._rules.cells(edits, texts))
        return self._table.rebuild(edits, texts)

    def _texts(self, rows: Ints, rewrites: Sequence[Rewrite]) -> Texts:
        free, pairs = self.columns, list(zip(rows.tolist(), rewrites, strict=True))
        return {
            column: [rewrite(its[row]) if column in free else its[row] for row, rewrite in pairs]
            for column, its in self._table.texts.items()
        }
