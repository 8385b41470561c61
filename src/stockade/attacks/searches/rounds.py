"""Runs the searches of many samples side by side, so that the model sees large batches."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import Edits

Result = TypeVar("Result")
# A search yields candidates, and is sent their scores and whether they pass.
Steps = Generator[Edits, tuple[Floats, Bools], Result]


def run_side_by_side(searches: Iterable[Steps[None]], verifier: Verifier, method: str) -> None:
    answer_side_by_side(searches, lambda edits: verifier.submit(edits, method))


def answer_side_by_side(
    searches: Iterable[Generator[Edits, Any, None]], answer: Callable[[Edits], Sequence[Any]]
) -> None:
    """Send each search its own part of every array that `answer` gives for all candidates."""
    asked = {search: edits for search in searches if (edits := next(search, None)) is not None}
    while asked:
        ends = np.cumsum([len(edits) for edits in asked.values()])[:-1]
        parts = [np.split(it, ends) for it in answer(Edits.joined(asked.values()))]
        answers, asked = zip(asked, zip(*parts, strict=True), strict=True), {}
        for search, its in answers:
            with suppress(StopIteration):
                asked[search] = search.send(its)
