"""Where a probing attacker searches: a unit cube, each of whose points stands for a sample."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints
from stockade._util.errors import InputError
from stockade.attacks.survey.survey import survey_steps, with_words
from stockade.threat.containers.texts import TextList
from stockade.threat.containers.wrapping import container_like
from stockade.threat.edits import ACT, Edits
from stockade.threat.model import ThreatModel
from stockade.threat.repair import repaired
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD
from stockade.threat.text.lexicon import Lexicon

# Of wider data, probes vary only the commonest columns or words.
_MOST_DIMENSIONS = 300


class Cube(Protocol):
    """Turns points of the unit cube into samples, and back.

    A probe is a point and one of the `bases`: a malicious row that supplies what cannot be chosen.
    """

    dimensions: int
    bases: Ints

    def samples(self, points: Floats, bases: Ints) -> Any:
        """The allowed samples nearest to these points, as the model takes them."""

    def points(self, samples: Any) -> Floats:
        """Where samples lie."""


def cube_for(
    X: Any, is_malicious: Any, threat: ThreatModel | None, steps: Sequence[Any] = ()
) -> Cube:
    """The cube for samples like `X`. A model's transformers, as `steps`, tell its categories."""
    analysis, space = survey_steps(steps, X, threat)
    if isinstance(space.table, TextList):
        return WordCube(with_words(space, analysis, {0: space.vocabulary or ()}))
    return TableCube(space, np.flatnonzero(is_malicious))


class TableCube:
    """The cube for a table. Each edge spans one column's range, or its categories."""

    def __init__(self, space: Space, bases: Ints) -> None:
        table, limits = space.table, space.limits
        if not space.kinds_of_move & {"set", "act"}:
            raise InputError("the threat model lets no column change, so there is nothing to probe")
        columns = np.setdiff1d(np.arange(table.width), list(table.texts))
        filled = np.bincount(table.numbers.indices, minlength=table.width)[columns]
        movable = space.loosened.limits.movable[columns]
        commonest = np.lexsort((-filled, ~movable))[:_MOST_DIMENSIONS]
        self._space, self._columns = space, np.sort(columns[commonest])
        self.dimensions, self.bases = len(self._columns), bases

        seen = np.nan_to_num(self._numbers(table))
        low, high = limits.low[self._columns], limits.high[self._columns]
        self._low = np.where(np.isfinite(low), low, np.minimum(seen.min(axis=0), high))
        widths = np.where(np.isfinite(high), high, seen.max(axis=0)) - self._low
        self._widths = np.where(widths > 0, widths, 1.0)
        self._choices = {
            at: limits.choices[column]
            for at, column in enumerate(self._columns.tolist())
            if len(limits.choices.get(column, ()))
        }

    def samples(self, points: Floats, bases: Ints) -> Any:
        space, wanted = self._space, self._low + points * self._widths
        for at, choices in self._choices.items():
            wanted[:, at] = choices[
                np.minimum(points[:, at] * len(choices), len(choices) - 1).astype(int)
            ]
        before = space.table.numbers[bases][:, self._columns].toarray()
        acts, before = self._actions_towards(bases, before, wanted)
        sets = space.edits_to(bases, self._columns, before, self._nearest(before, wanted))
        return space.samples(repaired(space, Edits.merged([acts, sets])))

    def _nearest(self, before: Floats, wanted: Floats) -> Floats:
        columns = np.tile(self._columns, len(before))
        after = self._space.limits.nearest(columns, before.ravel(), wanted.ravel())
        return after.reshape(before.shape)

    def _actions_towards(self, bases: Ints, before: Floats, wanted: Floats) -> tuple[Edits, Floats]:
        """Take each action as often as brings the columns nearest to what no change can reach.

        Also returns the values after that.
        """
        rules, times = self._space.rules, np.zeros((len(bases), len(self._space.action_prices)))
        if rules is None or not times.size:
            return Edits.none(bases), before
        changes = np.zeros((times.shape[1], self._space.table.width))
        changes[:, rules.columns] = rules.actions.changes
        changes = changes[:, self._columns]
        for action, change in enumerate(changes / self._widths):
            after = before + times @ changes
            missing = np.nan_to_num((wanted - self._nearest(after, wanted)) / self._widths)
            # Columns that make up for the action by themselves do not hold it back.
            weights = (abs(missing) > 0) * change
            fitted = (missing * weights).sum(axis=1) / (weights**2).sum(axis=1).clip(1e-300)
            times[:, action] = fitted.round().clip(0)
        owners, actions = cells = np.nonzero(times)
        return Edits.of_kind(ACT, bases, owners, actions, times[cells]), before + times @ changes

    def points(self, samples: Any) -> Floats:
        ours, theirs = self._space.table, container_like(self._space.table, samples)
        values = self._numbers(theirs)
        points = (values - self._low) / self._widths
        for at, choices in self._choices.items():
            # Each table numbers the categories that it holds.
            if (labels := theirs.labels.get(column := int(self._columns[at]))) is not None:
                codes = np.append(ours.codes(column, labels), np.nan)
                values[:, at] = codes[np.nan_to_num(values[:, at], nan=-1).astype(int)]
            points[:, at] = (np.searchsorted(choices, values[:, at]) + 0.5) / len(choices)
        return np.asarray(np.nan_to_num(points, nan=0.5).clip(0, 1))

    def _numbers(self, table: Any) -> Floats:
        return np.asarray(table.numbers[:, self._columns].toarray())


class WordCube:
    """The cube for texts. A probe is a new message, of the words whose coordinates are high."""

    def __init__(self, space: Space) -> None:
        if not np.isfinite(space.word_prices[ADD]).any():
            raise InputError("the threat model lets no word be added, so there is nothing to probe")
        lexicon = space.lexicons[0]
        holders = sparse.csr_array(lexicon.counts(space.table.texts[0]) > 0).sum(axis=0)
        allowed = np.flatnonzero(lexicon.addable & space.permitted(0, ADD))
        commonest = allowed[np.argsort(-holders[allowed], kind="stable")][:_MOST_DIMENSIONS]
        self._lexicon = Lexicon((lexicon.words[at] for at in commonest), lexicon.tokenizer)
        self._words = np.array(self._lexicon.words, dtype=object)
        self.dimensions, self.bases = len(self._words), np.zeros(1, np.int64)

    def samples(self, points: Floats, bases: Ints) -> Any:
        return [" ".join(self._words[point > 0.5]) for point in points]

    def points(self, samples: Any) -> Floats:
        # A lexicon remembers what it has read, and probes never recur.
        fresh = Lexicon(self._lexicon.words, self._lexicon.tokenizer)
        return np.asarray(fresh.counts(list(samples)).toarray() > 0, dtype=float)
