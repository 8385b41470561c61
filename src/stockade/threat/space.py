"""Everything an attacker can do to a set of samples, and what it costs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints, differs, marked
from stockade._util.errors import InputError
from stockade.threat.containers.base import Container, Rewordings
from stockade.threat.containers.sparse import with_cells
from stockade.threat.declaration import Declaration, word_list, word_price
from stockade.threat.edits import ACT, SET, Change, Edits
from stockade.threat.limits import LEAST_COST, TOLERANCE, ColumnLimits, Limits
from stockade.threat.rules.bound import RuledCells, Rules
from stockade.threat.text.base import TextEdit
from stockade.threat.text.kinds import ADD, DISGUISE, TEXT_EDITS
from stockade.threat.text.lexicon import Lexicon
from stockade.threat.text.rewording import Piece, Rewording

# A model that reads characters would take a longer run of letters as many words: it is padding.
LONGEST_WORD = 24
_EVEN_POINTS = 101
_MOST_WHOLE_POINTS = 10_000


@dataclass(frozen=True)
class EditedSamples:
    """Candidates after their edits: `values` as `Space.values` has them, and texts by column.

    `rows` are the samples that they were made from.
    """

    rows: Ints
    values: Any
    texts: Mapping[int, list[str]]


@dataclass(frozen=True)
class Space:
    """Samples, with the moves that an attacker has on them.

    Its columns are the table's, followed by one for each word of each text column's lexicon. So
    attacks treat texts, frames and sparse matrices alike.
    """

    table: Container
    threat: Declaration
    limits: Limits
    lexicons: Mapping[int, Lexicon]
    rules: Rules | None = None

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
    def is_plain(self) -> Bools:
        """The columns, texts and words aside, that may change."""
        is_plain = np.append(self.limits.movable, np.zeros(self.width - self.table.width, bool))
        is_plain[list(self.lexicons)] = False
        return is_plain

    @cached_property
    def plain_columns(self) -> Ints:
        return np.flatnonzero(self.is_plain)

    @property
    def power(self) -> int:
        return self.limits.power if len(self.plain_columns) or len(self.action_prices) else 1

    @property
    def action_prices(self) -> Floats:
        return self.rules.actions.costs if self.rules else np.empty(0)

    @cached_property
    def unruled(self) -> "Space":
        """Without its rules: no relation binds, nothing is derived, and there are no actions."""
        return replace(self, rules=None)

    @cached_property
    def loosened(self) -> "Space":
        """Without its rules, but so that it holds every sample that they allow."""
        if self.rules is None:
            return self
        return replace(self, rules=None, limits=self.rules.loosened(self.limits))

    @cached_property
    def text_edits(self) -> dict[int, list[list[TextEdit]]]:
        """For each text column, each kind of edit in each of its variants."""
        return {
            at: [
                [edit(it, variant) for variant in range(edit.variants + edit.finer_variants)]
                for edit in TEXT_EDITS
            ]
            for at, it in self.lexicons.items()
        }

    @property
    def keep(self) -> tuple[str, ...]:
        """The words that are never disguised, as the threat model spells them."""
        return word_list(self.threat, "keep") or ()

    @cached_property
    def vocabulary(self) -> tuple[str, ...] | None:
        """The only words that may be added, as the threat model spells them; None if any may."""
        return word_list(self.threat, "vocabulary")

    @property
    def listed_words(self) -> tuple[str, ...] | None:
        """The words that may be added to texts whose model may know others, if there are any."""
        words = {
            word
            for column, first in self.first_word.items()
            if (lexicon := self.lexicons[column]).is_guessed
            for word in compress(lexicon.words, np.isfinite(self.word_prices[ADD, first:]))
        }
        return tuple(sorted(words)) or None

    @cached_property
    def vocabulary_spells_more(self) -> bool:
        """Whether a restorer may join what `vocabulary` lists, as letters, into other words."""
        restorers = (it.tokenizer.restorer for it in self.lexicons.values())
        return any(it.spells_more(self.vocabulary or ()) for it in restorers if it)

    def has_linked_words(self, rows: Ints) -> Bools:
        """The samples with stand-ins or words in pieces: one change may alter several words."""
        found = np.zeros(len(rows), bool)
        for column, lexicon in self.lexicons.items():
            if len(rows) and (restorer := lexicon.tokenizer.restorer):
                texts = self.table.texts[column]
                found |= restorer.is_fragile([texts[row] for row in rows])
        return found

    def permitted(self, text_column: int, kind: int) -> Bools:
        """The words of a column's lexicon that `keep` and `vocabulary` leave to a kind of edit."""
        lexicon = self.lexicons[text_column]
        if TEXT_EDITS[kind].appends and self.vocabulary is not None:
            return lexicon.found_in(self.vocabulary)
        if TEXT_EDITS[kind].appends and lexicon.is_guessed:
            return np.array([len(it) <= LONGEST_WORD for it in lexicon.words], dtype=bool)
        if not TEXT_EDITS[kind].appends and self.keep:
            return ~lexicon.found_in(self.keep)
        return np.ones(len(lexicon), bool)

    @cached_property
    def word_prices(self) -> Floats:
        """The price of each kind of text edit in each column; infinite where it is not allowed."""
        prices = np.full((len(TEXT_EDITS), self.width), np.inf)
        for column, first in self.first_word.items():
            for kind, (edit, *_) in enumerate(self.text_edits[column]):
                allowed = np.flatnonzero(edit.applies_to() & self.permitted(column, kind))
                prices[kind, first + allowed] = self.word_price(column, kind)
        return prices

    def word_price(self, text_column: int, kind: int) -> float:
        """The price of one kind of edit in a text column; infinite if it is forbidden."""
        edit = TEXT_EDITS[kind]
        is_barred = not self.limits.movable[text_column] or (edit.appends and self.vocabulary == ())
        return np.inf if is_barred else word_price(self.threat, edit.name)

    @cached_property
    def movable(self) -> Bools:
        """The columns and words that may change."""
        return np.asarray(self.is_plain | np.isfinite(self.word_prices.min(axis=0)))

    @property
    def kinds_of_move(self) -> set[str]:
        """What a proof must allow for here: "set", "act", "derive", and text edits by name."""
        is_allowed = np.isfinite(self.word_prices.min(axis=1))
        names = {edit.name for edit in compress(TEXT_EDITS, is_allowed)}
        has = {"set": self.plain_columns, "act": self.action_prices}
        names |= {name for name, its in has.items() if len(its)}
        return names | {"derive"} if self.rules and self.rules.derived else names

    def limits_of(self, columns: Ints) -> ColumnLimits:
        """The limits of these columns, with each word as its count."""
        add, disguise = self.word_prices[[ADD, DISGUISE], self.table.width :]
        return self.limits.with_words(add, disguise).take(columns)._replace(power=self.power)

    def budgets(self, budget: float) -> Any:
        """Each whole number up to the budget where all costs are whole; else even points."""
        is_whole = self.power == 1 and self.grain >= 1 and round(self.grain, 9) % 1 == 0
        if (is_whole or self.cheapest == np.inf) and budget == int(budget) <= _MOST_WHOLE_POINTS:
            return np.arange(int(budget) + 1)
        return np.linspace(0, budget, _EVEN_POINTS)

    def is_word(self, columns: Ints) -> Bools:
        return columns >= self.table.width

    def word(self, column: int) -> tuple[int, str]:
        """The text column and the word that a word's column stands for."""
        for text_column, first in reversed(self.first_word.items()):
            if first <= column:
                return text_column, self.lexicons[text_column].words[column - first]
        raise ValueError(f"column {column} is no word")

    def values(self, rows: Ints) -> Any:
        """These samples as a sparse matrix: their numbers, then their word counts."""
        return self.contents(Edits.none(rows)).values

    def contents(self, edits: Edits) -> EditedSamples:
        """The candidates as numbers and texts. Words are counted anew in the edited texts."""
        table, on_cells = self.table, self.completed(edits).on_cells
        numbers, texts = table.numbers[edits.rows], table.texts_after(edits, self._reworded(edits))
        if len(on_cells.columns):
            numbers = with_cells(numbers, on_cells)
        counts = [lexicon.counts(texts[column]) for column, lexicon in self.lexicons.items()]
        values = sparse.hstack([numbers, *counts], format="csr") if counts else numbers
        values.eliminate_zeros()
        return EditedSamples(edits.rows, values, texts)

    def prices(self, columns: Ints, old: Floats, values: Floats, kinds: Ints) -> Floats:
        """The price of each single change; infinite where it is not allowed."""
        prices, cell, word, act = np.empty(len(columns)), kinds == SET, kinds > SET, kinds == ACT
        if cell.all():
            return self._cell_prices(columns, old, values)
        if cell.any():
            prices[cell] = self._cell_prices(columns[cell], old[cell], values[cell])
        prices[word] = self.word_prices[kinds[word], columns[word]]
        prices[act] = self.action_prices[columns[act]]
        times, once = values[~cell], [at for at, it in enumerate(TEXT_EDITS) if not it.appends]
        most = np.where(np.isin(kinds[~cell], once), 1, np.inf)
        is_count = (times >= 1) & (times <= most) & (times == np.round(times))
        prices[~cell] *= np.where(is_count, times, np.inf)
        return prices

    def prices_to(self, columns: Ints, old: Floats, new: Floats) -> Floats:
        """The price of moving each column to a new value. A word's value is its count."""
        at, values, kinds = self._changes_to(columns, old, new)
        prices = self.prices(columns[at], old[at], values, kinds)
        return np.bincount(at, prices, len(columns)).astype(float)

    def edits_to(self, rows: Ints, columns: Ints, before: Floats, after: Floats) -> Edits:
        """The edits that turn each row of `before` into that of `after`, in these columns."""
        owners, slots = cells = np.nonzero(differs(before, after))
        at, values, kinds = self._changes_to(columns[slots], before[cells], after[cells])
        edits = Edits(rows, owners[at], columns[slots[at]], values, kinds)
        return edits.where(np.argsort(at, kind="stable"))

    def _changes_to(self, columns: Ints, old: Floats, new: Floats) -> tuple[Ints, Floats, Ints]:
        """The changes behind these moves: the move that each is for, its value and its kind.

        A count falls by a disguise, and then additions make up the rest.
        """
        word = self.is_word(columns)
        cells, falls = np.flatnonzero(~word), word & (new < old)
        added = np.where(falls, new, new - old)
        disguises, additions = np.flatnonzero(falls), np.flatnonzero(word & (added > 0))
        return (
            np.concatenate([cells, disguises, additions]),
            np.concatenate([new[cells], np.ones(len(disguises)), added[additions]]),
            np.repeat([SET, DISGUISE, ADD], [len(cells), len(disguises), len(additions)]),
        )

    def _cell_prices(self, columns: Ints, old: Floats, new: Floats) -> Floats:
        """As the limits give them, but for what the container can really hold."""
        limits, prices = self.limits, self.limits.prices(columns, old, new)
        if limits.norm != "l0":
            # Single precision can lengthen a continuous move, and the attacker pays for that.
            sized = np.isfinite(prices) & (limits.step[columns] == 0) & np.isfinite(new - old)
            sized &= ~limits.is_category[columns]
            length = np.abs(self.table.stored(columns, new) - old)
            with np.errstate(over="ignore"):
                prices = np.where(sized, limits.rate[columns] * length, prices)
        overflows = np.abs(new) * (1 - TOLERANCE) > self.table.largest[columns]
        return np.where(
            marked(self.lexicons, self.table.width)[columns] | overflows, np.inf, prices
        )

    @cached_property
    def grain(self) -> float:
        """A price of which every sum of prices, raised to the power, is a multiple; else 0."""
        limits, columns = self.limits, self.plain_columns
        sized = columns[limits.is_sized[columns]]
        sizeless = columns[~limits.is_sized[columns] | self.has_gaps[columns]]
        steps = (limits.rate * limits.step)[sized]
        prices = np.concatenate([limits.cost[sizeless], steps, self._other_prices])
        prices = np.unique(prices[np.isfinite(prices)]) ** self.power
        for grain in (
            (*(prices[0] / divisor for divisor in range(1, 11)), 1) if prices[:1].any() else ()
        ):
            if np.allclose(prices / grain, np.round(prices / grain), 1e-12, 0):
                return float(grain)
        return 0.0

    def rounded_up(self, costs: Floats) -> Floats:
        """Bounds on costs raised to the power, raised to the next multiple of the grain."""
        return np.ceil(costs / self.grain * (1 - 1e-12)) * self.grain if self.grain else costs

    @cached_property
    def has_gaps(self) -> Bools:
        """The table's columns in which a value is, or may become, missing."""
        return self.limits.blankable | self.table.has_blanks

    @cached_property
    def cheapest(self) -> float:
        """The least price of any change; 0 where a continuous move is priced by its length."""
        limits, columns = self.limits, self.plain_columns
        sized = columns[limits.is_sized[columns]]
        prices = [limits.cost[columns], (limits.rate * limits.step)[sized], self._other_prices]
        return float(np.concatenate(prices).min())

    @property
    def _other_prices(self) -> Floats:
        """Those of words and actions. A vocabulary may list only words that the lexicon lacks."""
        unlisted = [self.word_price(column, ADD) for column in self.lexicons if self.vocabulary]
        return np.concatenate([*self.word_prices, unlisted, self.action_prices])

    def replaced_by(self, edits: Edits) -> Floats:
        """The value that each change of a cell replaces, after any actions; else 0."""
        plain, old = edits.kinds == SET, np.zeros(len(edits.kinds))
        old[plain] = self.table.at(edits.rows[edits.owners[plain]], edits.columns[plain])
        if self.rules and (edits.kinds == ACT).any():
            moved = plain & np.isin(edits.columns, self.rules.acted_on)
            places = np.searchsorted(self.rules.columns, edits.columns[moved])
            old[moved] += self.rules.shifts(edits)[edits.owners[moved], places]
        return old

    def costs(self, edits: Edits) -> Floats:
        """What each candidate costs; infinite if it breaks the threat model."""
        old = self.replaced_by(edits)
        prices = self.prices(edits.columns, old, edits.values, edits.kinds)
        with np.errstate(over="ignore"):
            totals = np.bincount(edits.owners, prices**self.power, len(edits)).astype(float)
        moves = edits.owners[np.abs(edits.values - old) > 0]
        totals[moves] = np.maximum(totals[moves], LEAST_COST**self.power)
        for kind, count in ((SET, self.table.width), (ACT, len(self.action_prices))):
            keys = np.sort((edits.owners * count + edits.columns)[edits.kinds == kind])
            totals[keys[1:][keys[1:] == keys[:-1]] // count] = np.inf
        if self.rules:
            totals[~self.rules.are_kept(edits.rows, self.ruled_cells(edits), self.limits)] = np.inf
        return np.sqrt(totals) if self.power == 2 else totals

    def samples(self, edits: Edits) -> Any:
        """The candidates as raw samples, in the container that the originals came in."""
        return self.table.reworded(self.completed(edits).on_cells, self._reworded(edits))

    def completed(self, edits: Edits) -> Edits:
        """With changes of cells in place of the actions, and for the derived columns."""
        if not (self.rules and len(self.rules.driven)):
            return edits
        return self.rules.completed(edits, self.ruled_cells(edits))

    def ruled_cells(self, edits: Edits) -> RuledCells:
        """What the candidates hold in the columns that the rules speak of."""
        assert self.rules is not None
        texts = self.table.texts_after(edits, self._reworded(edits)) if self.rules.texts else {}
        return self.rules.cells(edits, texts)

    def pieces(self, row: int | None, changes: list[Change]) -> Iterator[tuple[int, list[Piece]]]:
        """Each text that these changes edit, with its edits marked. No `row` means empty texts."""
        for column, it in self._reworded(Edits.of([0], [changes])).get(0, {}).items():
            yield column, it.pieces("") if row is None else self.table.pieces(row, column, it)

    def _reworded(self, edits: Edits) -> Rewordings:
        if not self.lexicons:
            return {}
        its = edits.on_words
        its = its.where(np.repeat(np.arange(len(its.values)), its.values.astype(np.int64)))
        firsts = np.array(list(self.first_word.values()))
        which = np.searchsorted(firsts, its.columns, side="right") - 1
        keys = np.array([its.owners, np.array(list(self.lexicons))[which], its.kinds, its.variants])
        # A run of words that are edited in one way is looked up at once.
        starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        runs = zip(keys.T[starts].tolist(), pairwise([*starts.tolist(), len(which)]), strict=True)
        places = (its.columns - firsts[which]).tolist()
        found: dict[int, dict[int, Rewording]] = {}
        for (owner, column, kind, variant), (start, end) in runs:
            listed, words = self.text_edits[column][kind], self.lexicons[column].words
            is_listed = variant < len(listed)
            edit = listed[variant] if is_listed else TEXT_EDITS[kind](listed[0].lexicon, variant)
            rewording = found.setdefault(owner, defaultdict(Rewording))[column]
            rewording.words.setdefault(edit, []).extend(map(words.__getitem__, places[start:end]))
        return found
