"""One variant of a trick, which rewrites a text or a raw message."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from stockade.mail.html_text import top_of_page, without_markup
from stockade.threat.tricks.messages import with_parts_rewritten

Respell = Callable[[str], str]

# Blanked markup is at least two spaces wide, so none lies within these.
_RUN_OF_WORDS = re.compile(r"\S+(?: \S+)*")


@dataclass(frozen=True)
class Rewrite:
    """A change to a whole message. Call it on a text, or use `on_message` for raw mail.

    Attributes
    ----------
    name
        What reports call it.
    respellings
        Applied in turn to the message's own text.
    before, after
        Padding, which a line break sets off from the message.
    hidden
        Markup for the top of each part.
    needs_html
        Whether plain parts must become HTML, because this writes markup.
    keep
        Words that are not respelled.
    """

    name: str
    respellings: tuple[Respell, ...] = ()
    before: str = ""
    after: str = ""
    hidden: str = ""
    needs_html: bool = False
    keep: tuple[str, ...] = ()

    @property
    def added_length(self) -> int:
        """How many characters of padding it adds, seen or hidden."""
        return len(self.before) + len(self.after) + len(self.hidden)

    def then(self, other: "Rewrite") -> "Rewrite":
        """Both changes at once. Padding is never respelled, as it is there to be read."""
        return Rewrite(
            f"{self.name}, and {other.name}",
            self.respellings + other.respellings,
            _lines(other.before, self.before),
            _lines(self.after, other.after),
            self.hidden + other.hidden,
            self.needs_html or other.needs_html,
            self.keep + other.keep,
        )

    def __call__(self, text: str) -> str:
        return _lines(self.before, self._respelled(text), self.after)

    def on_message(self, raw: bytes) -> bytes:
        """The message with each text part rewritten. Its subject and attachments stay."""
        return with_parts_rewritten(raw, self._on_part)

    def _on_part(self, source: str, is_html: bool) -> tuple[str, bool]:
        if not (is_html or self.needs_html):
            return self(source), False
        page = source if is_html else f"<html><body>\n{_as_html(source)}</body></html>\n"
        pieces, done = [], 0
        for run in _RUN_OF_WORDS.finditer(without_markup(page)) if self.respellings else ():
            pieces += [page[done : run.start()], self._respelled(run[0])]
            done = run.end()
        page = "".join([*pieces, page[done:]])
        top = top_of_page(page) if self.hidden or self.before else 0
        opening = self.hidden + _as_html(self.before)
        return page[:top] + opening + page[top:] + _as_html(self.after), True

    def _respelled(self, text: str) -> str:
        pieces = self._kept.split(text) if self.keep else [text]
        for respell in self.respellings:
            pieces[::2] = map(respell, pieces[::2])
        return "".join(pieces)

    @cached_property
    def _kept(self) -> re.Pattern[str]:
        """Matches a kept word with the spaces that set it off."""
        words = "|".join(map(re.escape, self.keep))
        # Only Latin letters mark an edge, since some scripts leave no space between words.
        return re.compile(rf"( ?(?<![a-z0-9])(?:{words})(?![a-z0-9]) ?)", re.I)


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def _as_html(text: str) -> str:
    return text and f'<div style="white-space:pre-wrap">{html.escape(text, quote=False)}</div>\n'
