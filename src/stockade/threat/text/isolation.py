"""Edits one word of a text so that the others are read as before, as proofs assume.

A pattern reads each word alone. A restorer, or a dictionary for a script without spaces, may read
several together, so that a careless edit of one would change the others for free.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from stockade._util.arrays import Ints
from stockade.threat.text.restoring import Change, Restorer, changed
from stockade.threat.text.scripts import needs_scripts
from stockade.threat.text.tokenizer import Tokenizer, spans_of, word_spans

_SOLID = re.compile(r"\S+")


@dataclass(frozen=True)
class _Group:
    """Words with one source: its place, what is read there, and each word's place in that."""

    start: int
    end: int
    read: str
    words: list[Change]


def isolated_respellings(
    tokenizer: Tokenizer, text: str, words: Mapping[str, Callable[[str], str]]
) -> list[Change]:
    """The changes that respell these words throughout the text, and leave the others' reading.

    A word's function is given each occurrence, with its case. Where neighbours would be read anew,
    spaces set the word off. At worst every word gets a line of its own.
    If even that changes a word that the restorer had left in pieces, nothing is respelled.
    """
    if tokenizer.restorer is None and not (tokenizer.every_script and needs_scripts(text)):
        spans = spans_of(tokenizer, text, words)
        found = ((*span, spell) for word, spell in words.items() for span in spans.get(word, ()))
        return [(start, end, spell(text[start:end])) for start, end, spell in found if start < end]

    groups = _groups(tokenizer, text)
    hit = [it for it in groups if any(word in words for _, _, word in it.words)]
    expected = [
        token
        for it in groups
        for a, b, word in it.words
        for token in (_tokens(tokenizer, words[word](it.read[a:b])) if word in words else (word,))
    ]

    def rewritten(group: _Group, gap: str) -> Iterator[Change]:
        each = ((a, b, group.read[a:b], words.get(word)) for a, b, word in group.words)
        new = ((a, b, gap + (spell(it) if spell else it) + gap) for a, b, it, spell in each)
        return _sparing_spaces(text, group.start, group.end, changed(group.read, new))

    for chosen, gap in ((hit, ""), (hit, " "), (hit, "\n"), (groups, "\n")):
        changes = [change for group in chosen for change in rewritten(group, gap)]
        if tokenizer(changed(text, changes)) == expected:
            return changes
    return []


def gap_from(tokenizer: Tokenizer, text: str, at: int) -> int:
    """Where a word meant for this gap goes. Within `c h e a p` it would be a disguise as well."""
    if tokenizer.restorer is None or not 0 < at < len(text):
        return at
    starts, ends = _wholes(tokenizer.restorer, text)
    while (before := int(starts.searchsorted(at))) and ends[before - 1] > at:
        at = int(ends[before - 1])
        at = rest.end() if (rest := _SOLID.match(text, at)) else at
    return at


@lru_cache(maxsize=2**14)
def _tokens(tokenizer: Tokenizer, spelling: str) -> tuple[str, ...]:
    return tuple(tokenizer(spelling))


@lru_cache(maxsize=256)
def _wholes(restorer: Restorer, text: str) -> tuple[Ints, Ints]:
    return restorer.traced(text, with_unchanged=True)[1:]


def _sparing_spaces(text: str, start: int, end: int, new: str) -> Iterator[Change]:
    """Replace a stretch but for its spaces, which in mail may stand for markup."""
    for solid in _SOLID.finditer(text, start, end):
        yield solid.start(), solid.end(), new
        new = ""


@lru_cache(maxsize=256)
def _groups(tokenizer: Tokenizer, text: str) -> list[_Group]:
    read, starts, ends = (tokenizer.restorer or Restorer()).traced(text)
    spans = word_spans(replace(tokenizer, restorer=None), read)
    groups: list[list[Change]] = []
    for start, end, word in sorted((a, b, word) for word, at in spans.items() for a, b in at):
        if not groups or starts[start] >= ends[groups[-1][-1][1] - 1]:
            groups.append([])
        groups[-1].append((start, end, word))
    found = []
    for words in groups:
        start, end = int(starts[words[0][0]]), int(ends[words[-1][1] - 1])
        first, last = int(starts.searchsorted(start)), int(ends.searchsorted(end, "right"))
        within = [(a - first, b - first, word) for a, b, word in words]
        found.append(_Group(start, end, read[first:last], within))
    return found
