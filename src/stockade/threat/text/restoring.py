"""A step that rewrites a text before it is cut into words, and where its output comes from."""

from collections.abc import Callable, Iterable, Sequence

# Where a stretch of text starts and ends, and what is read in its place.
Change = tuple[int, int, str]


class Restorer:
    """Rewrites a text in passes. Each lists its changes in order, and none spans two lines."""

    passes: Sequence[Callable[[str], list[Change]]] = ()

    def __call__(self, text: str) -> str:
        for find in self.passes:
            text = changed(text, find(text))
        return text


def changed(text: str, changes: Iterable[Change]) -> str:
    """The text after these changes, which are in order."""
    pieces, done = [], 0
    for start, end, new in changes:
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])
