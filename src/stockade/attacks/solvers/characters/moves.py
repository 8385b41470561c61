"""The edits that a search of one message weighs, each with its own change of the term counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.characters.effects import Effects
from stockade.attacks.solvers.characters.messages import (
    CharacterMessage,
    SymbolReading,
    spliced,
    tallied,
)
from stockade.attacks.solvers.characters.readers import SymbolReader, Symbols
from stockade.detectors.views.characters import CharacterView
from stockade.threat.edits import Change
from stockade.threat.space import Space
from stockade.threat.text.add import variant_at
from stockade.threat.text.kinds import ADD

_COPIES = (1, 4, 16)
_WORDS, _PLACED_WORDS, _GAPS = 150, 20, 24
_NO_WORD = "qxq"
FREE = -1


@dataclass(frozen=True)
class CharacterMoves:
    """Disguises and added words.

    Attributes
    ----------
    groups
        Of the moves in one group, such as the spellings of a word, only one may be made. An added
        word that is `FREE` may be repeated, and is weighed as if it stood beside a copy of itself.
    shifts
        For each branch, a sparse matrix of what each move does to each term's count.
    """

    changes: list[Change]
    prices: Floats
    groups: Ints
    shifts: list[Any]

    def written(self, chosen: Sequence[int]) -> list[Change]:
        """The changes of these moves. Copies of a word go together, where it has a place."""
        made = [(self.changes[it], self.groups[it] == FREE) for it in sorted(chosen)]
        placed = {it.column: it for it, _ in made if it.kind == ADD}
        return sorted(placed[it.column] if is_free else it for it, is_free in made)


def promising_words(view: CharacterView, effects: Sequence[Effects]) -> tuple[Ints, Ints]:
    """The listed words that may do most, once or repeated; and the very best of them."""
    rankings = []
    for copies in _COPIES:
        margins = np.zeros(effects[0].words.shape[1])
        for branch, its in zip(view.branches, effects, strict=True):
            numerator, _, mass, overlap = its.start[:, None] + copies * its.words
            length = branch.length(mass + copies * overlap)
            margins += numerator / np.where(length > 0, length, 1)
        best = np.argpartition(margins, min(_WORDS, len(margins) - 1))[:_WORDS]
        rankings.append(best[np.argsort(margins[best], kind="stable")])
    ranked = np.array(rankings)
    return np.unique(ranked), np.unique(ranked[:, :_PLACED_WORDS])


def moves_of(
    space: Space,
    view: CharacterView,
    message: CharacterMessage,
    readings: list[SymbolReading],
    words: Ints,
    best: Ints,
) -> CharacterMoves:
    """Each disguise, each of `words`, and where it matters each of the `best` in the best gaps."""
    spelled = {it: space.word(it)[1] for it in words.tolist()}
    placed = []
    if len(best) and any(it.reader.reads_across_gaps for it in readings):
        placed = list(product(best.tolist(), _weakest_gaps(view, message, readings)))
    changes = [it.change for it in message.spellings]
    groups = [it.column for it in changes] + [FREE] * len(words)
    groups += [space.width + gap for _, gap in placed]
    changes += [Change(it, kind=ADD) for it in spelled]
    changes += [Change(it, 1, ADD, variant_at(gap, len(message.text))) for it, gap in placed]

    shifts = []
    for reading in readings:
        added = [_repeating(reading.reader, it) for it in spelled.values()]
        added += [reading.inserting(spelled[word], gap) for word, gap in placed]
        disguised = zip(reading.broken, reading.made, strict=True)
        shifts.append(_shifts(reading.reader, [*disguised, *added]))
    prices = np.array([space.word_prices[it.kind, it.column] for it in changes])
    return CharacterMoves(changes, prices, np.array(groups, np.int64), shifts)


def _weakest_gaps(
    view: CharacterView, message: CharacterMessage, readings: list[SymbolReading]
) -> list[int]:
    """The offsets at which any word would break the n-grams that weigh most, and the end."""
    changes, each_counts = np.zeros(len(message.gaps)), view.counts(message.text)
    for branch, reading, counts in zip(view.branches, readings, each_counts, strict=True):
        length = branch.length(branch.mass(branch.idf * branch.frequency(counts)).sum()) or 1.0
        shifts = _shifts(reading.reader, [reading.inserting(_NO_WORD, it) for it in message.gaps])
        changes += shifts @ (branch.weights * branch.idf / np.maximum(counts, 1)) / length
    weakest = np.array(message.gaps)[np.argsort(changes, kind="stable")[:_GAPS]]
    return sorted({*weakest.tolist(), len(message.text)})


def _repeating(reader: SymbolReader, word: str) -> tuple[list[Symbols], list[Symbols]]:
    """The windows that go and come when a word is put between two copies of itself."""
    opening, new = reader.before + reader.symbols(word), reader.symbols(f" {word}")
    return spliced(reader, opening + new + reader.after, len(opening), len(opening), new)


def _shifts(reader: SymbolReader, windows: list[tuple[list[Symbols], list[Symbols]]]) -> Any:
    width = len(reader.column_of_term)
    made = tallied((reader.terms(it) for _, it in windows), width)
    return made - tallied((reader.terms(it) for it, _ in windows), width)
