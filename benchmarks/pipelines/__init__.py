"""Ordinary pipelines: the certified share of the hardness found, and the time that it takes."""

import os
from importlib import import_module

from benchmarks.common import print_table

KINDS = "steps forests classes committees networks kernels words characters"


def main():
    """`KINDS=networks,kernels` measures only those."""
    kinds = os.environ.get("KINDS", KINDS).replace(",", " ").split()
    cases = [case for kind in kinds for case in import_module(f"{__name__}.{kind}").CASES]
    header = ["Pipeline", "Norm", "Data", "Certified share", "CPU seconds a sample"]
    print_table(header, map(row, cases))


def row(case):
    shares, seconds = zip(*map(case.measure, case.data), strict=True)
    cells = case.data, (f"{it:.2f}" for it in shares), (f"{it:.2g}" for it in seconds)
    return case.name, f"`{case.norm}`", *map(" / ".join, cells)
