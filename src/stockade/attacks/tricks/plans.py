"""Which variants are tried for each trick, and for tricks together."""

from functools import reduce
from itertools import product
from typing import NamedTuple

from stockade.attacks.tricks.questions import Questioner
from stockade.threat.tricks import ALL, TRICKS, with_padding
from stockade.threat.tricks.base import Filler
from stockade.threat.tricks.padding import PADDING
from stockade.threat.tricks.rewrite import Rewrite

# Each variant of a trick meets the first paddings, and the trick's first variant the next.
_PADDINGS_FOR_EACH, _PADDINGS_FOR_FIRST = 2, 5


class Plan(NamedTuple):
    """The `variants` of a trick. It also has all that its `parts`, which come earlier, achieve."""

    variants: list[Rewrite]
    parts: tuple[str, ...] = ()


def plans(questioner: Questioner, filler: Filler) -> dict[str, Plan]:
    """A plan for each trick that the samples and the threat model allow."""
    alone = {
        name: variants
        for name, trick in TRICKS.items()
        if questioner.is_mail or not trick.needs_mail
        if (variants := questioner.allowed(trick.variants(filler)))
    }
    found = {name: Plan(variants) for name, variants in alone.items()}
    paddings = alone.pop(PADDING.name, [])
    for name, variants in alone.items() if paddings else ():
        found[with_padding(name)] = Plan(_padded(variants, paddings), (name, PADDING.name))
    if len(alone) > 1:
        mixed = _at_once(list(alone.values()))
        found[ALL] = Plan(mixed + _padded(mixed, paddings), tuple(found))
    return found


def _padded(variants: list[Rewrite], paddings: list[Rewrite]) -> list[Rewrite]:
    pairs = [
        *product(variants, paddings[:_PADDINGS_FOR_EACH]),
        *product(variants[:1], paddings[_PADDINGS_FOR_EACH:_PADDINGS_FOR_FIRST]),
    ]
    return [variant.then(padding) for variant, padding in pairs]


def _at_once(tricks: list[list[Rewrite]]) -> list[Rewrite]:
    """The first variants of all tricks together, then the second, and so on."""
    return [reduce(Rewrite.then, variants) for variants in zip(*tricks, strict=False)]
