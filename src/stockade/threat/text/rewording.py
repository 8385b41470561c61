"""All the edits of one text, put together."""

from dataclasses import dataclass, field
from typing import Literal

from stockade.mail.editing.places import offset_of
from stockade.threat.text.base import Respelling, TextEdit
from stockade.threat.text.disguise import Disguise
from stockade.threat.text.isolation import gap_from

# A stretch of an edited text: as it was, respelled, or added.
Piece = tuple[Literal["kept", "disguised", "added"], str]


@dataclass(frozen=True)
class Rewording:
    """What one candidate does to one text: the words of each kind of edit, in order."""

    words: dict[TextEdit, list[str]] = field(default_factory=dict)

    @property
    def only_appends(self) -> bool:
        return all(edit.appends for edit in self.words)

    def insertions(self) -> dict[float, list[str]]:
        """The words to add, by their place."""
        added: dict[float, list[str]] = {}
        for edit, words in self.words.items():
            for place, written in edit.insertions(words).items():
                added.setdefault(place, []).extend(written)
        return added

    def respellings(self, text: str) -> list[Respelling]:
        """The changes within the text, in order. Of two that overlap, the first is made."""
        disguises = {edit: it for edit, it in self.words.items() if isinstance(edit, Disguise)}
        wanted = Disguise.together(text, disguises)
        for edit, words in self.words.items():
            wanted += [] if edit in disguises else edit.respellings(text, words)
        made: list[Respelling] = []
        for respelling in sorted(wanted):
            if not made or respelling[0] >= made[-1][1]:
                made.append(respelling)
        return made

    def pieces(self, text: str) -> list[Piece]:
        """The edited text, cut where the edits begin and end. Every other piece is a kept one."""
        changes = self.respellings(text)
        for place, words in self.insertions().items():
            at = gap_from(next(iter(self.words)).lexicon.tokenizer, text, offset_of(place, text))
            changes.append((at, at, " ".join(words)))
        pieces, done, gap = list[Piece](), 0, ""
        for start, end, new in sorted(changes):
            kept, done = gap + text[done:start], max(done, end)
            if start < end:
                pieces += [("kept", kept), ("disguised", new)]
                gap = ""
            else:
                is_apart = kept[-1].isspace() if kept else not pieces
                pieces += [("kept", kept if is_apart else kept + " "), ("added", new)]
                gap = " " if text[done : done + 1].strip() else ""
        if text[done:] or not pieces or pieces[-1][0] != "added":
            pieces.append(("kept", gap + text[done:]))
        return pieces
