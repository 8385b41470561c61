"""Table 1: binary features, where the benign sample is all ones and the malicious all zeros."""

from fractions import Fraction
from itertools import product

RULES = {
    "One feature": lambda probe: probe[0] == 1,
    "One class, around benign": all,
    "One class, around malicious": any,
    "Majority": lambda probe: 2 * sum(probe) > len(probe),
}


def enumerated(rule, features):
    """The chance that a random probe evades, and that one which does is the benign sample."""
    accepted = [probe for probe in product((0, 1), repeat=features) if rule(probe)]
    benign = accepted.count((1,) * features)
    return Fraction(len(accepted), 2**features), Fraction(benign, len(accepted))


def closed_forms(features):
    """The majority's holds for an odd number of features, which cannot tie."""
    probes = 2**features
    return {
        "One feature": (Fraction(1, 2), Fraction(2, probes)),
        "One class, around benign": (Fraction(1, probes), 1),
        "One class, around malicious": (1 - Fraction(1, probes), Fraction(1, probes - 1)),
        "Majority": (Fraction(1, 2), Fraction(2, probes)),
    }


def checked_table(features):
    """The enumeration for so many features, once it and each smaller odd number match the forms."""
    for count in (*range(1, features, 2), features):
        found = {name: enumerated(rule, count) for name, rule in RULES.items()}
        if found != closed_forms(count):
            raise ValueError(f"the closed forms do not hold for {count} features: {found}")
    return found
