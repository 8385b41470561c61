"""The edits that a search of one message weighs, each with its own change of the term counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.characters.effects import Effects
from stockade.attacks.solvers.characters.messages import Message, Reading, spliced, tallied
from stockade.attacks.solvers.characters.readers import Reader, Symbols
from stockade.detectors.views.characters import CharacterView
from stockade.mail.editing.places import offset_of
from stockade.threat.edits import Change
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD

_COPIES = (1, 4, 16)
_WORDS, _PLACED_WORDS = 60, 5
FREE = -1


@dataclass(frozen=True)
class Moves:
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
        changes = [self.changes[it] for it in sorted(chosen)]
        adds = [it for it in changes if it.kind == ADD]
        placed = {it.column: it for it in adds}
        together = sorted(placed[it.column] if it.variant == 0 else it for it in adds)
        return [it for it in changes if it.kind != ADD] + together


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
    space: Space, column: int, message: Message, readings: list[Reading], words: Ints, best: Ints
) -> Moves:
    """Each disguise, each of `words`, and where it matters each of the `best` in each place."""
    changes = [it.change for it in message.spellings]
    groups = [it.column for it in changes] + [FREE] * len(words)
    changes += [Change(it, kind=ADD) for it in words.tolist()]
    spelled = [space.word(it)[1] for it in words]
    insertions = [(f"{it} {it}", len(it), [it]) for it in spelled]
    if any(it.reader.reads_across_gaps for it in readings):
        spelled = [space.word(it)[1] for it in best]
        for edit in space.text_edits[column][ADD]:
            (place,) = edit.insertions([])
            insertions.append((message.text, offset := offset_of(place, message.text), spelled))
            changes += [Change(it, kind=ADD, variant=edit.variant) for it in best.tolist()]
            groups += [space.width + offset] * len(best)

    shifts = []
    for reading in readings:
        reader, width = reading.reader, len(reading.reader.column_of_term)
        added = [pair for it in insertions for pair in _inserted(reader, *it)]
        broken = tallied(map(reader.terms, reading.broken + [it for it, _ in added]), width)
        made = tallied(map(reader.terms, reading.made + [it for _, it in added]), width)
        shifts.append(sparse.csr_array(made - broken))
    prices = np.array([space.word_prices[it.kind, it.column] for it in changes])
    return Moves(changes, prices, np.array(groups, np.int64), shifts)


def _inserted(
    reader: Reader, text: str, offset: int, words: list[str]
) -> list[tuple[list[Symbols], list[Symbols]]]:
    """For each word, the windows that go and come when it is put into a text."""
    opening = reader.before + reader.symbols(text[:offset])
    symbols, at = opening + reader.symbols(text[offset:]) + reader.after, len(opening)
    written = (f" {word}" if offset else f"{word} " for word in words)
    return [spliced(reader, symbols, at, at, reader.symbols(it)) for it in written]
