"""Every feature, through Python and through the command, on a small and a large input.

Each time is in CPU seconds on one core, and in multiples of a floor: the model's own `fit` or
`predict` on the same data.
"""

from benchmarks.common import print_table, wanted
from benchmarks.features.commands import COMMANDS
from benchmarks.features.library import FEATURES
from benchmarks.solvers import ATTACKS
from benchmarks.synthetic import LARGE, SMALL

SIZES = {"Small": SMALL, "Large": LARGE}


def main():
    for title, cases in (("`evade`", ATTACKS), ("Python", FEATURES), ("Command", COMMANDS)):
        header = [title, "Floor", *(it for name in SIZES for it in (name, "Times the floor"))]
        print_table(header, map(row, wanted(cases)))
        print()


def row(case):
    cells = [case.name, case.floor]
    for size in SIZES.values():
        seconds, floor, *_ = case.measure(size)
        cells += [rounded(seconds), rounded(seconds / floor)]
    return cells


def rounded(number):
    """To two significant digits."""
    return f"{float(f'{number:.2g}'):,g}"
