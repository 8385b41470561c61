"""How each solver's CPU time grows with ten times the rows, the columns and the trees.

Ten times the rows are ten times as many to train on, and to attack.
"""

from benchmarks.common import print_table, wanted
from benchmarks.solvers import ATTACKS
from benchmarks.synthetic import SMALL, Size

GROWN = {"rows": Size(rows=10), "columns": Size(columns=10), "trees": Size(trees=10)}


def main():
    header = ["Model", "Samples", "Seconds", *(f"10 times the {name}" for name in GROWN)]
    print_table(header, map(row, wanted(ATTACKS)))


def row(attack):
    usual, _, share = attack.measure(SMALL)
    cells = [attack.name, attack.attacked, f"{usual:.2g} ({share:.2f})"]
    for size in GROWN.values():
        if size.trees > 1 and not attack.has_trees:
            cells.append("")
        else:
            seconds, _, share = attack.measure(size)
            cells.append(f"{seconds / usual:.1f} ({share:.2f})")
    return cells
