"""Attacks samples chunk by chunk, so that workers can share them.

The chunks depend on the problem alone, and never on the number of workers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stockade._util import parallel, progress
from stockade._util.arrays import Ints
from stockade.attacks.problem import Problem
from stockade.attacks.verifier import Findings, Verifier

# A method attacks the rows that it is given, and returns those that it leaves to the next.
Method = Callable[[Problem, Verifier, Ints, progress.Advance], Ints]


@dataclass(frozen=True)
class Chunking:
    """How rows are dealt into chunks.

    Each chunk pays for looking into the model again, so there are `usual` at most, of `fewest` rows
    or more, unless that would make one longer than `longest`.
    """

    fewest: int
    usual: int
    longest: int

    def of_at_least(self, rows: int) -> "Chunking":
        return Chunking(max(self.fewest, rows), self.usual, max(self.longest, rows))

    def of(self, rows: Ints) -> list[Ints]:
        count = max(min(len(rows) // self.fewest, self.usual), -(-len(rows) // self.longest))
        # Dealt like cards, since neighbours in a file tend to be equally hard.
        return [rows[first::count] for first in range(count)]


def in_chunks(
    method: Method,
    chunking: Chunking,
    problem: Problem,
    verifier: Verifier,
    rows: Ints,
    advance: progress.Advance,
) -> Ints:
    """Run a method on each chunk with a verifier of its own, whose findings this one adopts."""
    chunks = chunking.of(rows)
    if len(chunks) < 2:
        return method(problem, verifier, rows, advance)
    tasks = [(method, verifier.findings(chunk), len(chunk) / len(rows)) for chunk in chunks]
    left = []
    for findings, rest, queries in parallel.each(_attack, problem, tasks):
        verifier.adopt(findings)
        problem.detector.queries += queries
        left.append(rest)
        advance(len(findings.rows) - len(rest))
    return np.sort(np.concatenate(left))


def _attack(whole: Problem, task: tuple[Method, Findings, float]) -> tuple[Findings, Ints, int]:
    method, known, share = task
    problem = replace(whole.counting_afresh(), targets=known.rows, share=share)
    verifier = Verifier(problem)
    verifier.adopt(known)
    rest = method(problem, verifier, known.rows, lambda _: None)
    return verifier.findings(known.rows, with_refusals=True), rest, problem.detector.queries
