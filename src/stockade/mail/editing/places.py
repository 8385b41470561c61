"""Where words are put into a text. A place is a share of its length."""

import re

START, END = 0.0, 1.0

# A single space or a line's end, since markup is blanked with runs of spaces. Chinese and Japanese
# have no spaces, but an ideographic or fullwidth comma, stop, exclamation or question mark.
GAP = re.compile(r"(?<=\S)(?= \S|\r?\n)|(?<=[\u3001\u3002\uff0c\uff01\uff1f])(?=\w)")


def offset_of(place: float, text: str) -> int:
    """The first gap between words at or after a place; the end, if there is none."""
    if place == START:
        return 0
    gap = GAP.search(text, int(place * len(text)))
    return gap.start() if gap else len(text)
