"""What a trick is, and what it has to pad a message with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stockade.threat.tricks.letters import sparing
from stockade.threat.tricks.rewrite import Rewrite

_WORDS_IN_A_LINE = 10
_FROM_EACH_TEXT = 2000


@dataclass(frozen=True)
class Filler:
    """The benign `texts` and the `words` that help an attacker, each with the best first.

    If it `is_closed`, nothing else may be added.
    """

    texts: Sequence[str] = ()
    words: Sequence[str] = ()
    is_closed: bool = False

    def prose(self, length: int) -> str:
        """About so many characters of benign text, from the start of each text in turn."""
        taken: list[str] = []
        for text in self.texts:
            if length <= 0:
                break
            taken.append(text[:_FROM_EACH_TEXT])
            length -= len(taken[-1])
        return "\n".join(taken)

    def best_words(self, count: int, times: int = 1) -> str:
        """So many of the best words, so many times over, in lines."""
        words = list(self.words[:count]) * times
        starts = range(0, len(words), _WORDS_IN_A_LINE)
        return "\n".join(" ".join(words[at : at + _WORDS_IN_A_LINE]) for at in starts)

    def with_selective(self, variants: list[Rewrite]) -> list[Rewrite]:
        """These respellings, led by a form of the first that leaves helpful words readable."""
        if not self.words:
            return variants
        first, helpful = variants[0], {word.lower() for word in self.words}
        selective = sparing(helpful, first.respellings)
        return [Rewrite(f"{first.name}, but not in helpful words", (selective,)), *variants]


@dataclass(frozen=True)
class Trick:
    """One way to rewrite a message.

    Attributes
    ----------
    name
        Its key in results, and in a gate.
    label
        What a sentence calls it.
    variants
        Gives its forms, the most promising first: a slow mail filter is shown only the first few.
    needs_mail
        Whether it works on raw messages alone.
    """

    name: str
    label: str
    variants: Callable[[Filler], list[Rewrite]]
    needs_mail: bool = False
