"""The places in HTML source where words can change without harm to the markup."""

import re

from stockade.mail.html_text import visible_text

_MARKUP = re.compile(
    r"""<!--.*?(?:-->|\Z)
    | <(script|style)\b.*?(?:</\1\s*>|\Z)
    | <[a-z/!?](?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+>?
    | &\#?\w+;?""",
    re.I | re.S | re.X,
)
_OPENINGS = ("<body", "</head", "<html", "<!doctype")
_MARK = "\ue000"


def without_markup(source: str) -> str:
    """The source with spaces for its tags, comments, scripts and entities, so positions hold."""
    return _MARKUP.sub(lambda it: " " * len(it[0]), source)


def top_of_page(source: str) -> int:
    """The first offset at which text is seen. At the end, an unclosed element could hide it."""
    tags = list(_MARKUP.finditer(source))
    for opening in _OPENINGS:
        at = next((tag.end() for tag in tags if tag[0].lower().startswith(opening)), 0)
        if at and _MARK in visible_text(source[:at].encode(errors="replace").decode() + _MARK):
            return at
    return 0
