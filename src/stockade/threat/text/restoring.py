"""A step that rewrites a text before it is cut into words, and where its output comes from."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from stockade._util.arrays import Ints

# Where a stretch of text starts and ends, and what is read in its place.
Change = tuple[int, int, str]

_LETTERS = "a b c"


class Restorer:
    """Rewrites a text in passes.

    Each pass lists, in order, the stretches that it reads as a whole, and what it makes of them.
    None spans two lines, and a pass lists every stretch that spans a space, changed or not.
    """

    passes: Sequence[Callable[[str], list[Change]]] = ()

    def __call__(self, text: str) -> str:
        for find in self.passes:
            text = changed(text, find(text))
        return text

    def traced(self, text: str, with_unchanged: bool = False) -> tuple[str, Ints, Ints]:
        """The restored text, and where in `text` each character's source starts and ends."""
        starts, ends = np.arange(len(text)), np.arange(1, len(text) + 1)
        for find in self.passes:
            changes = [it for it in find(text) if with_unchanged or text[it[0] : it[1]] != it[2]]
            repeats = np.ones(len(text), np.int64)
            firsts, lasts = starts.copy(), ends.copy()
            for start, end, new in changes:
                if start < end:
                    repeats[start:end], lasts[start] = 0, ends[end - 1]
                repeats[start] += len(new)
            # What is inserted shares the source of the character after it.
            starts, ends = np.repeat(firsts, repeats), np.repeat(lasts, repeats)
            text = changed(text, changes)
        return text, starts, ends

    def invents(self, texts: Sequence[str]) -> list[bool]:
        """For each text, whether words are read in it that it does not spell in any way."""
        return [False] * len(texts)

    def reads_alone(self, words: Iterable[str]) -> bool:
        """Whether none of these words, between spaces, can be read together with a neighbour."""
        # Single letters are the neighbours that most readily join others.
        text = "".join(f"{_LETTERS} {word}\n{word} {_LETTERS}\n" for word in words)
        wholes = {text[start:end] for find in self.passes for start, end, _ in find(text)}
        return not any(" " in it for it in wholes - {_LETTERS})


def changed(text: str, changes: Iterable[Change]) -> str:
    """The text after these changes, which are in order."""
    pieces, done = [], 0
    for start, end, new in changes:
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])
