"""Text that a filter reads in an HTML part, and a person does not see."""

import html

from stockade.threat.tricks.base import Filler, Trick
from stockade.threat.tricks.letters import amid_words
from stockade.threat.tricks.rewrite import Rewrite

_UNSEEN = '<div style="display:none">{}</div>'
_BY_CLASS = '<style>.note {{ display: none }}</style><div class="note">{}</div>'
_WHITE = '<div style="color:#ffffff;background-color:#ffffff">{}</div>'
_TINY = '<div style="font-size:0">{}</div>'
_OFF_THE_PAGE = '<div style="position:absolute;left:-9999px">{}</div>'


def _variants(filler: Filler) -> list[Rewrite]:
    words, prose = filler.best_words(1000), filler.prose(6000)
    both = f"{words}\n{prose}".strip()
    return [
        *_hiding("words that are not displayed", _UNSEEN, words),
        _splitting("hidden letters in each word", '<span style="display:none">q</span>'),
        *_hiding("benign text in white on white", _WHITE, prose),
        *_hiding("text that a style sheet hides", _BY_CLASS, both),
        *_hiding("text of size 0", _TINY, both),
        _splitting("a comment in each word", "<!-- -->"),
        *_hiding("text off the page", _OFF_THE_PAGE, both),
    ]


def _hiding(name: str, element: str, text: str) -> list[Rewrite]:
    markup = element.format(html.escape(text, quote=False))
    return [Rewrite(name, hidden=f"\n{markup}\n", needs_html=True)] if text else []


def _splitting(name: str, markup: str) -> Rewrite:
    return Rewrite(name, (amid_words(markup),), needs_html=True)


HIDDEN_HTML = Trick("hidden_html", "hidden HTML", _variants, needs_mail=True)
