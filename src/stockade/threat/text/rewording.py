"""All the edits of one text, put together."""

from dataclasses import dataclass, field
from typing import Literal

from stockade.threat.text.base import Respelling, TextEdit

# A stretch of an edited text: as it was, respelled, or appended.
Piece = tuple[Literal["kept", "disguised", "added"], str]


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
        """The changes within the text, in order. Of two that overlap, the first is made."""
        wanted = (it for edit, words in self.words.items() for it in edit.respellings(text, words))
        made: list[Respelling] = []
        for respelling in sorted(wanted):
            if not made or respelling[0] >= made[-1][1]:
                made.append(respelling)
        return made

    def pieces(self, text: str) -> list[Piece]:
        """The edited text, cut where the edits begin and end."""
        pieces, done = list[Piece](), 0
        for start, end, spelling in self.respellings(text):
            pieces += [("kept", text[done:start]), ("disguised", spelling)]
            done = end
        pieces.append(("kept", text[done:]))
        if appended := self.appended():
            gap = " " if text and not text[-1].isspace() else ""
            pieces += [("kept", gap), ("added", " ".join(appended))]
        return pieces
