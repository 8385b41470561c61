"""Sums, differences, products and ratios, each solved for its most plausible column first."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from stockade._util.arrays import Floats
from stockade._util.formatting import word_set
from stockade.threat.discovery.drawn import Drawn, words_in
from stockade.threat.discovery.regression import identities
from stockade.threat.discovery.rule import ProposedRule

# Words in the name of a column that is worked out from others.
_RESULTS = word_set(
    "total tot sum after new end final remaining left net diff difference delta change profit "
    "margin ratio per pct percent share fraction avg average mean"
)
# A larger constant would be a value from the data.
_MOST_CONSTANT = 100

# Writes a formula from its parts with their factors, and the constant that is added.
Writer = Callable[[dict[str, int], float], str | None]


def sums(drawn: Drawn) -> Iterator[list[ProposedRule]]:
    return _solved(drawn, drawn.numbers, _sum)


def products(drawn: Drawn) -> Iterator[list[ProposedRule]]:
    """A product is a sum of logarithms."""
    return _solved(drawn, np.log(abs(drawn.numbers)), _product)


def _solved(drawn: Drawn, values: Floats, write: Writer) -> Iterator[list[ProposedRule]]:
    """For each identity, the ways to solve it for one column."""
    quantities = drawn.quantities
    for factors, constant in identities(values):
        forms = []
        for target in sorted(factors, key=lambda it: _plausibility(drawn, it, factors))[::-1]:
            if abs(sign := factors[target]) == 1 and quantities[target].may_be_derived:
                parts = {quantities[at].source: -sign * factors[at] for at in factors}
                del parts[quantities[target].source]
                if source := write(parts, sign * constant):
                    forms.append(ProposedRule(source, quantities[target].column))
        yield forms


def _plausibility(drawn: Drawn, target: int, factors: dict[int, int]) -> tuple[int, ...]:
    """By its name, its many digits, its being the whole of the parts, and its late place."""
    quantity = drawn.quantities[target]
    return (
        not _RESULTS.isdisjoint(words_in(quantity.source)),
        drawn.roundings[quantity.column].is_unrounded,
        sum(it * factors[target] > 0 for it in factors.values()) == 1,
        target,
    )


def _sum(parts: dict[str, int], constant: float) -> str | None:
    if not abs(constant) <= _MOST_CONSTANT + 0.5:
        return None
    terms = [(it, name if abs(it) == 1 else f"{abs(it)} * {name}") for name, it in parts.items()]
    terms += [(whole, str(abs(whole)))] if (whole := round(constant)) else []
    terms.sort(key=lambda term: term[0] < 0)
    return " ".join(f"{'-' if it < 0 else '+'} {text}" for it, text in terms).removeprefix("+ ")


def _product(powers: dict[str, int], logarithm: float) -> str | None:
    if not abs(logarithm) < math.log(1e7) or sum(map(abs, powers.values())) > 4:
        return None
    above = [name for name, power in powers.items() for _ in range(power)]
    below = [name for name, power in powers.items() for _ in range(-power)]
    # Of 0.0167 and 1 / 60, the constant is the one that has fewer digits.
    factor, divisor = (float(f"{math.exp(it):.3g}") for it in (logarithm, -logarithm))
    if (
        abs(math.log(divisor) + logarithm) < abs(math.log(factor) - logarithm) - 1e-9
        and divisor > 1
    ):
        below.append(f"{divisor:g}")
    elif factor != 1 or not above:
        above.insert(0, f"{factor:g}")
    return " / ".join([" * ".join(above) or "1", *below])
