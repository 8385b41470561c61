"""Finds text that a page may store backwards, and show forwards by overriding its direction."""

import re
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser

from stockade.mail.styles import Styles, TooMuchStyleError

_MAY_OVERRIDE = re.compile(r"<bdo|-override", re.I)
_MARK = "data-overrides"
OUTERMOST = f":is(bdo,[{_MARK}]):not(bdo *,[{_MARK}] *)"


def mark_overrides(page: LexborHTMLParser, source: str) -> bool:
    """Let the selector `OUTERMOST` find the elements that hold such text. False if none can."""
    if not _MAY_OVERRIDE.search(source):
        return False
    with suppress(TooMuchStyleError, RecursionError):
        styles = Styles(page)
        for element in styles.may_hide.values():
            setting = dict(styles.of(element, True)).get("unicode-bidi", "")
            # The root cannot be replaced, and its override does not reach into the body.
            if "override" in setting and element.tag != "html":
                element.attrs[_MARK] = ""
    return True
