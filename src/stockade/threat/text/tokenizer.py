"""How a text is cut into words."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import cast

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from stockade._util.arrays import spread
from stockade.threat.text.restoring import Restorer
from stockade.threat.text.scripts import needs_scripts, script_spans, script_words

# The usual patterns, which take each whole run of letters and digits that is at least so long.
_RUNS = {r"\w+": 1, r"(?u)\b\w+\b": 1, r"\w\w+": 2, r"(?u)\b\w\w+\b": 2}
_BLANKING_THE_REST = re.sub(rb"\W", b" ", bytes(range(256)))
_WHOLE_RUN = re.compile(r"\b\w+")
_MOST_SOUGHT = 20

Spans = Mapping[str, list[tuple[int, int]]]


@dataclass(frozen=True)
class Tokenizer:
    """What counts as a word: a match of `pattern` in the normalised text.

    With `every_script`, vowel signs belong to their word, and scripts without spaces are cut by a
    dictionary. A `restorer` rewrites the text first, as the model's `TextNormalizer` does. With
    either, edit a text through `isolation.py`.
    """

    pattern: re.Pattern[str] = re.compile(r"\w+")
    lowercase: bool = True
    strip_accents: str | None = None
    every_script: bool = False
    restorer: Restorer | None = None

    @cached_property
    def normalise(self) -> Callable[[str], str]:
        options = CountVectorizer(lowercase=self.lowercase, strip_accents=self.strip_accents)
        return cast(Callable[[str], str], options.build_preprocessor())

    @cached_property
    def takes_runs(self) -> bool:
        """Whether the pattern's words are simply the runs of letters and digits."""
        return self.pattern.pattern in _RUNS and self.pattern.flags == re.UNICODE

    def __call__(self, text: str) -> list[str]:
        return self.cut(self.normalise(text if self.restorer is None else self.restorer(text)))

    def cut(self, normalised: str) -> list[str]:
        """The words of a normalised text."""
        if normalised.isascii() and self.takes_runs:
            shortest = _RUNS[self.pattern.pattern]
            return [run for run in ascii_runs(normalised) if len(run) >= shortest]
        if self.every_script:
            return script_words(normalised, self.pattern)
        return self.pattern.findall(normalised)

    def spans(self, normalised: str) -> Iterable[tuple[int, int]]:
        """Where each word of a normalised text starts and ends."""
        if self.every_script and needs_scripts(normalised):
            return script_spans(normalised, self.pattern)
        return (match.span() for match in self.pattern.finditer(normalised))

    def reads_as_written(self, words: list[str]) -> bool:
        """Whether these words, each on a line of its own, are read as just themselves."""
        letters = "".join(words)
        is_plain = self.restorer is None and not (self.every_script and needs_scripts(letters))
        if is_plain and self.takes_runs and letters.replace("_", "a").isalnum():
            is_long_enough = self.pattern.fullmatch(min(words, key=len)) is not None
            if is_long_enough and self.normalise(letters) == letters:
                return True
        return self("\n".join(words)) == words

    def spelling(self, word: str) -> str | None:
        """A text that is read as just this word; None if we know of none."""
        if self(word) == [word]:
            return word
        # Accents are stripped after the case is lowered, so a trade mark sign gives a capital T.
        if self.strip_accents:
            written = word.translate(_capital_sources(self.strip_accents))
            return written if self(written) == [word] else None
        return None


def ascii_runs(text: str) -> list[str]:
    """The runs of letters and digits in ASCII, found three times as fast as by a pattern."""
    return text.encode().translate(_BLANKING_THE_REST).decode().split()


@cache
def _capital_sources(strip_accents: str) -> dict[int, str]:
    """For each capital, a character that is not one itself but is stripped to it."""
    normalise = Tokenizer(strip_accents=strip_accents).normalise
    decomposable = (it for it in map(chr, range(0x20000)) if unicodedata.decomposition(it))
    read = ((it, normalise(it)) for it in decomposable)
    return {ord(text): it for it, text in read if len(text) == 1 and text != text.lower()}


def spans_of(tokenizer: Tokenizer, text: str, words: Collection[str]) -> Spans:
    """As `word_spans`, for at least these words. A few are found without cutting up the text."""
    is_plain = tokenizer.takes_runs and not (tokenizer.restorer or tokenizer.strip_accents)
    if is_plain and len(words) <= _MOST_SOUGHT:
        normalised = tokenizer.normalise(text)
        is_cut_anew = tokenizer.every_script and needs_scripts(normalised)
        if len(normalised) == len(text) and not is_cut_anew:
            sought = filter(tokenizer.pattern.fullmatch, words)
            return {word: list(_runs_that_are(word, normalised)) for word in sought}
    return word_spans(tokenizer, text)


def _runs_that_are(word: str, text: str) -> Iterator[tuple[int, int]]:
    end = 0
    while (start := text.find(word, end)) >= 0:
        end = start + len(word)
        if (run := _WHOLE_RUN.match(text, start)) and run.end() == end:
            yield start, end


# A search edits the same few messages thousands of times.
@lru_cache(maxsize=256)
def word_spans(tokenizer: Tokenizer, text: str) -> Spans:
    """Where each word stands in the text as it was written. Restored words may share a place."""
    if tokenizer.restorer is not None:
        read, starts, ends = tokenizer.restorer.traced(text)
        found = word_spans(replace(tokenizer, restorer=None), read).items()
        return {word: [(int(starts[a]), int(ends[b - 1])) for a, b in at] for word, at in found}
    normalised = tokenizer.normalise(text)
    origin: Sequence[int] = range(len(text) + 1)
    if len(normalised) != len(text) or (tokenizer.strip_accents and not text.isascii()):
        # Lowering case and stripping accents can change a character's length.
        lengths = {character: len(tokenizer.normalise(character)) for character in set(text)}
        owners, _ = spread(np.array([lengths[character] for character in text]))
        origin = [*owners.tolist(), len(text)]
    spans = defaultdict(list)
    for start, end in tokenizer.spans(normalised):
        spans[normalised[start:end]].append((origin[start], origin[end]))
    return spans
