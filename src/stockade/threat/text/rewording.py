"""All the edits of one text, put together."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from stockade.threat.text.base import Respelling, TextEdit

# A stretch of an edited text: "kept" or the mark of the edit that wrote it, and its characters.
Piece = tuple[str, str]


@dataclass(frozen=True)
class Rewording:
    """What one candidate does to one text: the words of each kind of edit, in order."""

    words: dict[TextEdit, list[str]] = field(default_factory=dict)

    @property
    def only_appends(self) -> bool:
        return all(edit.appends for edit in self.words)

    def appended(self) -> list[str]:
        return [it for edit, words in self.words.items() for it in edit.appended(words)]

    def respellings(self, text: str) -> list[Respelling]:
        return [respelling for respelling, _ in self._marked(text)]

    def pieces(self, text: str) -> list[Piece]:
        """The edited text, cut where the edits begin and end."""
        pieces, done = [], 0
        for (start, end, spelling), mark in self._marked(text):
            pieces += [("kept", text[done:start]), (mark, spelling)]
            done = end
        pieces.append(("kept", text[done:]))
        gap = " " if text and not text[-1].isspace() else ""
        for edit, words in self.words.items():
            if appended := edit.appended(words):
                pieces += [("kept", gap), (edit.mark, " ".join(appended))]
                gap = " "
        return pieces

    def _marked(self, text: str) -> Iterator[tuple[Respelling, str]]:
        """The respellings in order, with their marks. Of two that overlap, the first is made."""
        edits, done = self.words.items(), 0
        for respelling, mark in sorted(
            (it, edit.mark) for edit, words in edits for it in edit.respellings(text, words)
        ):
            if respelling[0] >= done:
                done = respelling[1]
                yield respelling, mark
