"""Adding a word after, before or inside a text."""

from collections.abc import Sequence

from stockade._util.arrays import Bools
from stockade.mail.editing.places import END, START
from stockade.threat.text.base import TextEdit

_PLACES = (END, START, 0.5, 0.25, 0.75)
_FINER_PLACES = tuple(it / 16 for it in range(16) if it % 4)
_LISTED = (*_PLACES, *_FINER_PLACES)
# Each further variant is a place in so many parts of the text, which reach every gap.
_PARTS = 2**40


def variant_at(offset: int, length: int) -> int:
    """The variant that adds a word in the gap at this offset of a text."""
    if offset in (0, length):
        return _LISTED.index(END if offset == length else START)
    return len(_LISTED) + int((offset + 0.5) / length * _PARTS)


class Add(TextEdit):
    """Writes a word once more. Each variant puts it in another place."""

    name, label, appends, variants = "add", "Added", True, len(_PLACES)
    finer_variants = len(_FINER_PLACES)

    def applies_to(self) -> Bools:
        # A restorer leaves some words alone only in their company, so a proof must allow for all.
        return self.lexicon.addable | (self.lexicon.tokenizer.restorer is not None)

    def insertions(self, words: Sequence[str]) -> dict[float, list[str]]:
        tokenizer = self.lexicon.tokenizer
        if tokenizer.restorer is not None:
            # One that we cannot write alone would be read as other words.
            words = [word for word in words if self.lexicon.addable[self.lexicon.index[word]]]
        if tokenizer.strip_accents:
            words = [tokenizer.spelling(word) or word for word in words]
        further = self.variant - len(_LISTED)
        return {_LISTED[self.variant] if further < 0 else further / _PARTS: list(words)}
