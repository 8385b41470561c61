"""Disguising a word throughout a text, as `che4p` for `cheap`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from stockade.threat.text.base import Respelling, TextEdit
from stockade.threat.text.lexicon import Lexicon
from stockade.threat.text.tokenizer import word_spans

_LOOKALIKES = {"a": "4", "e": "3", "i": "1", "o": "0", "s": "5"}


class Disguise(TextEdit):
    """Misspells a word so that no word of the lexicon is left in its place."""

    name, label = "disguise", "Disguised"

    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__(lexicon)
        self._spellings: dict[str, str] = {}
        self._vanishing: dict[str, bool] = {}

    def respellings(self, text: str, words: Sequence[str]) -> list[Respelling]:
        spans = word_spans(self.lexicon.tokenizer, text)
        found = (span for word in set(words) for span in spans.get(word, ()))
        return [(start, end, self._spelling(text[start:end])) for start, end in found]

    def can_vanish(self, word: str) -> bool:
        """Whether some disguise leaves no token behind, so that the word's neighbours meet."""
        if word not in self._vanishing:
            spellings = (*_misspellings(word), self._spelling(word))
            self._vanishing[word] = not all(map(self.lexicon.tokenizer, spellings))
        return self._vanishing[word]

    def _spelling(self, word: str) -> str:
        if word not in self._spellings:
            tokenizer, known = self.lexicon.tokenizer, self.lexicon.index.keys()
            read = ((it, tokenizer(it)) for it in chain(_misspellings(word), ["*" * len(word)]))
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


def _misspellings(word: str) -> Iterator[str]:
    for letter, digit in _LOOKALIKES.items():
        for position in range(1, len(word)):
            if word[position].lower() == letter:
                yield word[:position] + digit + word[position + 1 :]
    middle = (len(word) + 1) // 2
    for repeats in range(1, 6):
        for filler in ("x", word[-1:]):
            yield word[:middle] + filler * repeats + word[middle:]
