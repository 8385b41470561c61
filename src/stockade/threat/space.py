"""Everything an attacker can do to a set of samples, and what it costs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.threat.containers.containers import Container, Rewordings, with_cells
from stockade.threat.edits import DISGUISE, Change, Edits
from stockade.threat.limits import LEAST_COST, TOLERANCE, Limits
from stockade.threat.model import ThreatModel
from stockade.threat.text.words import Lexicon, Piece, Rewording

_EVEN_POINTS = 101
_MOST_WHOLE_POINTS = 10_000


@dataclass(frozen=True)
class EditedSamples:
    """What some candidates hold: `values` as `Space.values` has them, and the texts by column.

    `rows` are the samples that they were made from.
    """

    rows: Ints
    values: Any
    texts: Mapping[int, list[str]]


@dataclass(frozen=True)
class Space:
    """The table's columns, followed by one column for each word of each text column's lexicon."""

    table: Container
    threat: ThreatModel
    limits: Limits
    lexicons: Mapping[int, Lexicon]

    def __post_init__(self) -> None:
        if self.lexicons and self.power == 2:
            raise InputError("changed words have no Euclidean length; use the norm l0 or l1")

    @cached_property
    def first_word(self) -> dict[int, int]:
        """For each text column, the column of its first word."""
        starts = np.cumsum([self.table.width, *map(len, self.lexicons.values())])
        return dict(zip(self.lexicons, starts.tolist(), strict=False))

    @property
    def width(self) -> int:
        return self.table.width + sum(map(len, self.lexicons.values()))

    @cached_property
    def plain_columns(self) -> Ints:
        """The columns, texts and words aside, that may change."""
        return np.setdiff1d(np.flatnonzero(self.limits.movable), list(self.lexicons))

    @property
    def power(self) -> int:
        return self.limits.power if len(self.plain_columns) else 1

    @cached_property
    def word_prices(self) -> tuple[Floats, Floats]:
        """The price to add and to disguise each column's word; infinite where it is not allowed."""
        add, disguise = np.full((2, self.width), np.inf)
        for column, lexicon in self.lexicons.items():
            if self.limits.movable[column]:
                words = slice(self.first_word[column], self.first_word[column] + len(lexicon))
                add[words] = np.where(lexicon.addable, self.threat.word_price("add"), np.inf)
                disguise[words] = self.threat.word_price("disguise")
        return add, disguise

    def budgets(self, budget: float) -> Any:
        """Each whole number up to the budget where all costs are whole; else even points."""
        is_whole = self.power == 1 and self.grain >= 1 and round(self.grain, 9) % 1 == 0
        is_frozen = not len(self.plain_columns) and np.isinf(self.word_prices).all()
        if (is_whole or is_frozen) and budget == int(budget) <= _MOST_WHOLE_POINTS:
            return np.arange(int(budget) + 1)
        return np.linspace(0, budget, _EVEN_POINTS)

    def is_word(self, columns: Ints) -> Bools:
        return columns >= self.table.width

    def word(self, column: int) -> tuple[int, str]:
        """The text column and the word that a word's column stands for."""
        text_column = max(text for text, first in self.first_word.items() if first <= column)
        return text_column, self.lexicons[text_column].words[column - self.first_word[text_column]]

    def values(self, rows: Ints) -> Any:
        """These samples as a sparse matrix: their numbers, then their word counts."""
        return self.contents(Edits.none(rows)).values

    def contents(self, edits: Edits) -> EditedSamples:
        """Words are counted in the edited texts, whatever the edits were meant to do."""
        word, table = self.is_word(edits.columns), self.table
        numbers, texts = table.numbers[edits.rows], table.texts_after(edits, self._reworded(edits))
        if not word.all():
            numbers = with_cells(numbers, edits.where(~word))
        counts = [lexicon.counts(texts[column]) for column, lexicon in self.lexicons.items()]
        values = sparse.hstack([numbers, *counts], format="csr") if counts else numbers
        values.eliminate_zeros()
        return EditedSamples(edits.rows, values, texts)

    def prices(self, columns: Ints, old: Floats, new: Floats) -> Floats:
        """The price of each single change; infinite where it is not allowed."""
        prices = np.empty(len(columns))
        word = self.is_word(columns)
        add, disguise = (table[columns[word]] for table in self.word_prices)
        count = new[word]
        countable = (count >= 1) & (count == np.round(count))
        adding = np.where(countable, add * np.maximum(count, 1), np.inf)
        prices[word] = np.where(count == DISGUISE, disguise, adding)

        columns, old, new = columns[~word], old[~word], new[~word]
        plain = self.limits.prices(columns, old, new)
        if self.limits.norm != "l0":
            # Single precision can lengthen a continuous move, and the attacker pays for that.
            sized = np.isfinite(plain) & (self.limits.step[columns] == 0) & np.isfinite(new - old)
            sized &= ~self.limits.is_category[columns]
            length = np.abs(self.table.stored(columns, new) - old)
            with np.errstate(over="ignore"):
                plain = np.where(sized, self.limits.rate[columns] * length, plain)
        overflows = np.abs(new) * (1 - TOLERANCE) > self.table.largest[columns]
        prices[~word] = np.where(np.isin(columns, list(self.lexicons)) | overflows, np.inf, plain)
        return prices

    def prices_to(self, columns: Ints, old: Floats, new: Floats) -> Floats:
        """As `prices`, but a word's value is its count. It falls by a disguise and additions."""
        word = self.is_word(columns)
        prices = np.zeros(len(columns))
        prices[~word] = self.prices(columns[~word], old[~word], new[~word])
        for wanted, written in _word_changes(word, old, new):
            prices[wanted] += self.prices(columns[wanted], old[wanted], written[wanted])
        return prices

    def edits_to(self, rows: Ints, columns: Ints, before: Floats, after: Floats) -> Edits:
        """The edits that turn each row of `before` into that of `after`, in these columns."""
        owners, at = np.nonzero((before != after) & ~(np.isnan(before) & np.isnan(after)))
        word, new = self.is_word(columns[at]), after[owners, at]
        kinds = [(~word, new), *_word_changes(word, before[owners, at], new)]
        entries = np.concatenate([np.flatnonzero(wanted) for wanted, _ in kinds])
        values = np.concatenate([written[wanted] for wanted, written in kinds])
        order = np.argsort(entries, kind="stable")
        return Edits(rows, owners[entries[order]], columns[at[entries[order]]], values[order])

    @cached_property
    def grain(self) -> float:
        """A price of which every sum of prices, raised to the power, is a multiple; else 0."""
        limits, columns = self.limits, self.plain_columns
        sized = columns[~limits.is_category[columns] & (limits.norm != "l0")]
        sizeless = np.union1d(np.setdiff1d(columns, sized), columns[self.has_gaps[columns]])
        prices = np.concatenate(
            [limits.cost[sizeless], (limits.rate * limits.step)[sized], *self.word_prices]
        )
        prices = np.unique(prices[np.isfinite(prices)]) ** self.power
        for grain in (
            (*(prices[0] / divisor for divisor in range(1, 11)), 1) if prices[:1].any() else ()
        ):
            if np.allclose(prices / grain, np.round(prices / grain), 1e-12, 0):
                return float(grain)
        return 0.0

    @cached_property
    def has_gaps(self) -> Bools:
        """The table's columns in which a value is, or may become, missing."""
        numbers, gaps = self.table.numbers, self.limits.blankable.copy()
        gaps[numbers.indices[np.isnan(numbers.data)]] = True
        return gaps

    @cached_property
    def cheapest(self) -> float:
        """No change costs less. 0 where some column slides, and is priced by how far."""
        limits, columns = self.limits, self.plain_columns
        sized = columns[~limits.is_category[columns] & (limits.norm != "l0")]
        prices = [limits.cost[columns], (limits.rate * limits.step)[sized], *self.word_prices]
        return float(np.concatenate(prices).min())

    def costs(self, edits: Edits) -> Floats:
        """What each candidate costs; infinite if it breaks the threat model."""
        plain = ~self.is_word(edits.columns)
        old = np.zeros(len(plain))
        old[plain] = self.table.at(edits.rows[edits.owners[plain]], edits.columns[plain])
        prices = self.prices(edits.columns, old, edits.values)
        with np.errstate(over="ignore"):
            totals = np.bincount(edits.owners, prices**self.power, len(edits)).astype(float)
        moves = np.unique(edits.owners[np.abs(edits.values - old) > 0])
        totals[moves] = np.maximum(totals[moves], LEAST_COST**self.power)
        cells = np.sort(edits.owners[plain] * self.table.width + edits.columns[plain])
        totals[cells[1:][cells[1:] == cells[:-1]] // self.table.width] = np.inf
        return np.sqrt(totals) if self.power == 2 else totals

    def samples(self, edits: Edits) -> Any:
        """The candidates as raw samples, in the container that the originals came in."""
        return self.table.reworded(edits.where(~self.is_word(edits.columns)), self._reworded(edits))

    def pieces(self, row: int | None, changes: list[Change]) -> Iterator[tuple[int, list[Piece]]]:
        """Each text that these changes edit, with its edits marked. No `row` means empty texts."""
        for column, it in self._rewordings(changes).items():
            yield column, it.pieces("") if row is None else self.table.pieces(row, column, it)

    def _reworded(self, edits: Edits) -> Rewordings:
        return {
            candidate: self._rewordings(edits.changes(candidate))
            for candidate in np.unique(edits.owners[self.is_word(edits.columns)]).tolist()
        }

    def _rewordings(self, changes: list[Change]) -> dict[int, Rewording]:
        by_text: dict[int, Rewording] = {}
        for column, value in changes:
            if column >= self.table.width:
                text_column, word = self.word(column)
                if text_column not in by_text:
                    by_text[text_column] = Rewording(self.lexicons[text_column], set(), [])
                if value == DISGUISE:
                    by_text[text_column].disguised.add(word)
                else:
                    by_text[text_column].added.extend([word] * int(value))
        return by_text


def _word_changes(word: Bools, old: Floats, new: Floats) -> list[tuple[Bools, Floats]]:
    """Where counts call for a disguise and for additions, with the value that an edit holds."""
    falls = word & (new < old)
    added = np.where(falls, new, new - old)
    return [(falls, np.full(len(word), DISGUISE)), (word & (added > 0), added)]
