"""Runs the searches of many samples side by side, so that the model sees large batches."""

from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import TypeVar

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import Edits

Result = TypeVar("Result")
# A search yields candidates, and is sent their scores and whether they pass.
Steps = Generator[Edits, tuple[Floats, Bools], Result]


def run_side_by_side(searches: Iterable[Steps[None]], verifier: Verifier, method: str) -> None:
    asked = {search: edits for search in searches if (edits := next(search, None)) is not None}
    while asked:
        scores, passes = verifier.submit(Edits.joined(asked.values()), method)
        ends = np.cumsum([len(edits) for edits in asked.values()])[:-1]
        answers = zip(asked, np.split(scores, ends), np.split(passes, ends), strict=True)
        asked = {}
        for search, its_scores, its_passes in answers:
            with suppress(StopIteration):
                asked[search] = search.send((its_scores, its_passes))
