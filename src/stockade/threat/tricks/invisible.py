"""Characters that take no room, inside each word."""

from stockade.threat.tricks.base import Filler, Trick
from stockade.threat.tricks.letters import amid_words, between_letters
from stockade.threat.tricks.rewrite import Rewrite


def _variants(filler: Filler) -> list[Rewrite]:
    variants = [
        Rewrite("zero-width spaces between letters", (between_letters("\u200b"),)),
        Rewrite("a soft hyphen in each word", (amid_words("\u00ad"),)),
        # These are marks, so a cleaner that drops only format characters leaves them.
        Rewrite("joiners and variation selectors", (between_letters("\u034f\ufe00"),)),
        # These are missing from the usual short lists of zero-width characters.
        Rewrite("invisible operators and tags", (between_letters("\u2062\U000e0020"),)),
    ]
    return filler.with_selective(variants)


INVISIBLE = Trick("invisible", "invisible characters", _variants)
