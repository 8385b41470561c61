"""Letters set apart, words in pieces, and words run together."""

from stockade.threat.tricks.base import Filler, Trick
from stockade.threat.tricks.letters import amid_words, between_letters
from stockade.threat.tricks.rewrite import Rewrite


def _variants(filler: Filler) -> list[Rewrite]:
    apart = between_letters(" ")
    variants = [
        Rewrite("letters apart, with wider gaps between words", (_with_wide_gaps, apart)),
        Rewrite("letters apart", (apart,)),
        Rewrite("words joined", (_joined,)),
        Rewrite("dots between letters", (between_letters("."),)),
        Rewrite("letters in pairs", (between_letters(" ", every=2),)),
        Rewrite("words cut in two", (amid_words(" "),)),
        Rewrite("one letter on each line", (between_letters("\n"),)),
    ]
    return filler.with_selective(variants)


def _with_wide_gaps(text: str) -> str:
    return text.replace(" ", "   ")


def _joined(text: str) -> str:
    return text.replace(" ", "")


SPACING = Trick("spacing", "changed spacing", _variants)
