"""Tricks that rewrite a whole message at no cost to a spammer. None of them needs a model.

To add one, write a file with its `Trick`, and list that in `TRICKS`.

>>> from stockade.threat.tricks.base import Filler
>>> [variant("cheap pills") for variant in TRICKS["spacing"].variants(Filler())][:3]
['c h e a p   p i l l s', 'c h e a p p i l l s', 'cheappills']
"""

from stockade.threat.tricks.hidden_html import HIDDEN_HTML
from stockade.threat.tricks.invisible import INVISIBLE
from stockade.threat.tricks.lookalikes import LOOKALIKES
from stockade.threat.tricks.padding import PADDING
from stockade.threat.tricks.spacing import SPACING

# Tricks used at once are applied in this order, so that none spoils the work of another.
TRICKS = {trick.name: trick for trick in (PADDING, LOOKALIKES, INVISIBLE, SPACING, HIDDEN_HTML)}

ALL = "all"


def with_padding(name: str) -> str:
    """The name of a trick together with padding."""
    return f"{name}+{PADDING.name}"


def trick_names() -> list[str]:
    """Each trick alone, each with padding, and all at once."""
    return [*TRICKS, *(with_padding(name) for name in TRICKS if name != PADDING.name), ALL]


def label_of(name: str) -> str:
    """What a sentence calls a trick, or tricks together."""
    if name == ALL:
        return "all tricks at once"
    return " and ".join(TRICKS[part].label for part in name.split("+"))
