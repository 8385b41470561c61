"""HTML to the text that a reader sees."""

from selectolax.lexbor import LexborHTMLParser

_UNSEEN = ["script", "style", "template"]
_BLOCKS = (
    "address,article,aside,blockquote,br,caption,center,dd,div,dt,footer,form,h1,h2,h3,h4,h5,h6,"
    "header,hr,li,nav,option,p,pre,section,table,td,th,title,tr"
)
# Stands for the edge of a block while the line breaks of the source are being collapsed.
_EDGE = "\u2029"


def visible_text(html: str) -> str:
    """A page's text, one line for each block. Inline tags and comments do not split a word."""
    page = LexborHTMLParser(html)
    page.strip_tags(_UNSEEN)
    for block in page.css(_BLOCKS):
        block.insert_before(_EDGE)
        block.insert_after(_EDGE)
    text = page.root.text() if page.root else ""
    lines = (" ".join(line.split()) for line in text.split(_EDGE))
    return "\n".join(filter(None, lines))
