"""The text that a reader sees in HTML, and where in the source words can change without harm."""

import re
from functools import lru_cache

from selectolax.lexbor import LexborHTMLParser

from stockade._util.patterns import possessive
from stockade.mail.hidden_text import hidden_texts
from stockade.mail.reversed_text import OUTERMOST, mark_overrides

_UNSEEN = ["script", "style", "template"]
_BLOCKS = (
    "address,article,aside,blockquote,br,caption,center,dd,div,dt,footer,form,h1,h2,h3,h4,h5,h6,"
    "header,hr,li,nav,option,p,pre,section,table,td,th,title,tr"
)
# Stands for the edge of a block while the line breaks of the source are being collapsed.
_EDGE = "\u2029"
_MARKUP = possessive(
    r"""<!--.*?(?:-->|\Z)
    | <(script|style)\b.*?(?:</\1\s*>|\Z)
    | <[a-z/!?](?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+>?
    | &\#?\w+;?""",
    re.I | re.S | re.X,
)
_OPENINGS = ("<body", "</head", "<html", "<!doctype")
_SOFT_HYPHEN = "\xad"
_HAS_WORD = re.compile(r"\w")
_MARK = "\ue000"


def visible_text(html: str) -> str:
    """A page's text, one line for each block. Inline tags and comments do not split a word.

    Hidden text is left out, unless nothing else shows: some client may show it after all. A line
    whose direction may be overridden is read both ways.
    """
    page = LexborHTMLParser(html)
    hidden = hidden_texts(page)
    for node, gap in hidden:
        node.replace_with(gap)
    may_turn = mark_overrides(page, html)
    text = _lines(page)
    if may_turn:
        text = _with_lines_turned(page, text)
    is_blank = hidden and not (_HAS_WORD.search(text) or page.css_first("img"))
    return _lines(LexborHTMLParser(html)) if is_blank else text


def _lines(page: LexborHTMLParser) -> str:
    page.strip_tags(_UNSEEN)
    for block in page.css(_BLOCKS):
        block.insert_before(_EDGE)
        block.insert_after(_EDGE)
    return _between_edges(page)


def _with_lines_turned(page: LexborHTMLParser, lines: str) -> str:
    """The page's `_lines`, and then those that differ when the text in overrides runs backwards."""
    for element in page.css(OUTERMOST):
        backwards = _EDGE.join(it[::-1] for it in element.text().split(_EDGE))
        element.insert_before(backwards)
        element.decompose(recursive=False)
    forwards = set(lines.split("\n"))
    turned = (it for it in _between_edges(page).split("\n") if it and it not in forwards)
    return "\n".join([lines, *turned])


def _between_edges(page: LexborHTMLParser) -> str:
    text = page.root.text().replace(_SOFT_HYPHEN, "") if page.root else ""
    lines = (" ".join(line.split()) for line in text.split(_EDGE))
    return "\n".join(filter(None, lines))


@lru_cache(maxsize=64)
def _hides_what_follows(before: str) -> bool:
    source = before.encode(errors="replace").decode() + _MARK
    return any(_MARK in it.text() for it, _ in hidden_texts(LexborHTMLParser(source)))


def legible(before: str, text: str) -> str:
    """Text to write after this start of a page, in colours of its own if the page's hide it."""
    if _hides_what_follows(before):
        return f'<span style="color:#000;background:#fff;font-size:16px">{text}</span>'
    return text


def without_markup(source: str) -> str:
    """The source with spaces for its tags, comments, scripts and entities, so positions hold."""
    return _MARKUP.sub(lambda it: " " * len(it[0]), source)


def top_of_page(source: str) -> int:
    """The first offset at which text is seen. At the end, an unclosed element could hide it."""
    tags = list(_MARKUP.finditer(source))
    for opening in _OPENINGS:
        at = next((tag.end() for tag in tags if tag[0].lower().startswith(opening)), 0)
        # Colours do not count here, since `legible` makes up for them.
        start = source[:at].encode(errors="replace").decode()
        if at and _MARK in _lines(LexborHTMLParser(start + _MARK)):
            return at
    return 0
