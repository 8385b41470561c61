"""Disguising a word throughout a text, as `che4p` or `hceap` for `cheap`."""

from collections.abc import Iterator, Mapping, Sequence

from stockade.threat.text.base import Respelling, TextEdit
from stockade.threat.text.isolation import isolated_respellings
from stockade.threat.text.lexicon import Lexicon
from stockade.threat.text.misspellings import MISSPELLINGS, with_digit, with_filler


class Disguise(TextEdit):
    """Misspells a word so that no word of the lexicon is left in its place.

    Each variant starts with another way to misspell, since a cleaner that the lexicon does not
    show may undo some of them.
    """

    name, label, variants = "disguise", "Disguised", len(MISSPELLINGS)

    def __init__(self, lexicon: Lexicon, variant: int = 0) -> None:
        super().__init__(lexicon, variant)
        self._spellings: dict[str, str] = {}
        self._vanishing: dict[str, bool] = {}

    def respellings(self, text: str, words: Sequence[str]) -> list[Respelling]:
        return self.together(text, {self: words})

    @staticmethod
    def together(text: str, edits: Mapping["Disguise", Sequence[str]]) -> list[Respelling]:
        """The changes of several variants. Two may change a third word where one does not."""
        spellers = {word: edit._spelling for edit, words in edits.items() for word in words}
        if not spellers:
            return []
        return isolated_respellings(next(iter(edits)).lexicon.tokenizer, text, spellers)

    def can_vanish(self, word: str) -> bool:
        """Whether some disguise leaves no token behind, so that the word's neighbours meet."""
        if word not in self._vanishing:
            spellings = (*with_digit(word), *with_filler(word), self._spelling(word))
            self._vanishing[word] = not all(map(self.lexicon.tokenizer, spellings))
        return self._vanishing[word]

    def _spelling(self, word: str) -> str:
        if word not in self._spellings:
            self._spellings[word] = self._first_unknown(word)
        return self._spellings[word]

    def _first_unknown(self, word: str) -> str:
        """A spelling that the lexicon lacks. One that is a token keeps its neighbours apart."""
        tokenizer, known, vanishing = self.lexicon.tokenizer, self.lexicon.index.keys(), None
        for misspell in (*MISSPELLINGS[self.variant :], *MISSPELLINGS[: self.variant], _starred):
            for spelling in misspell(word):
                if not (tokens := tokenizer(spelling)):
                    vanishing = vanishing or spelling
                elif known.isdisjoint(tokens):
                    return spelling
        return vanishing or word


def _starred(word: str) -> Iterator[str]:
    yield "*" * len(word)
