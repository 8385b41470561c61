"""Disguising a word throughout a text, as `che4p` or `hceap` for `cheap`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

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
            tokenizer, known = self.lexicon.tokenizer, self.lexicon.index.keys()
            ways = MISSPELLINGS[self.variant :] + MISSPELLINGS[: self.variant]
            spellings = chain(*(misspell(word) for misspell in ways), ["*" * len(word)])
            read = ((it, tokenizer(it)) for it in spellings)
            unknown = ((it, tokens) for it, tokens in read if known.isdisjoint(tokens))
            self._spellings[word] = _leaving_a_token(unknown) or word
        return self._spellings[word]


def _leaving_a_token(spellings: Iterable[tuple[str, list[str]]]) -> str | None:
    """The first spelling that is a token, and so keeps its neighbours apart; else the first."""
    first = None
    for spelling, tokens in spellings:
        if tokens:
            return spelling
        first = first or spelling
    return first
