"""Adding a word at the end of a text."""

from collections.abc import Sequence

from stockade._util.arrays import Bools
from stockade.threat.text.base import TextEdit


class Add(TextEdit):
    name, label, appends = "add", "Added", True

    def applies_to(self) -> Bools:
        return self.lexicon.addable

    def appended(self, words: Sequence[str]) -> list[str]:
        tokenizer = self.lexicon.tokenizer
        if not tokenizer.strip_accents:
            return list(words)
        return [tokenizer.spelling(word) or word for word in words]
