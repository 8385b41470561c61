"""A step that rewrites a text before it is cut into words, and where its output comes from."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from stockade._util.arrays import Ints

# Where a stretch of text starts and ends, and what is read in its place.
Change = tuple[int, int, str]
Pass = Callable[[str], list[Change]]


class Restorer:
    """Rewrites a text in passes.

    Each pass lists, in order, the stretches that it reads as a whole, and what it makes of them.
    It lists every stretch that spans a space, changed or not. The other methods tell proofs how
    far that reaches; here they describe a restorer without passes.
    """

    passes: Sequence[Pass] = ()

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

    def is_fragile(self, texts: Sequence[str]) -> list[bool]:
        """For each text, whether a change to one word may change how others are read."""
        return [False] * len(texts)

    def amid_padding(self, text: str) -> tuple[set[str], bool]:
        """Readings of which one stands whole in that of the text with any lines around it.

        Also whether they cover all of the text.
        """
        return {text}, True

    def reads_alone(self, words: Iterable[str]) -> bool:
        """Whether none of these words joins a neighbour, in a text that is not fragile."""
        return True

    def spells_more(self, words: Sequence[str]) -> bool:
        """Whether other words may be read in a text that has only these."""
        return False


def changed(text: str, changes: Iterable[Change]) -> str:
    """The text after these changes, which are in order."""
    pieces, done = [], 0
    for start, end, new in changes:
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])
