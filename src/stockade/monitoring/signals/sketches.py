"""Compares sketches with recent ones. Importing this loads numba, so import it late."""

from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade._util.compiled import compiled
from stockade.monitoring.profiles.scanning import CODES

# A memory has these rows for each verdict, with a column for each sample. The first are its codes.
_SIZE, _USES, _NEXT = range(CODES, CODES + 3)


def new_memory(recent: int) -> Any:
    return np.zeros((2, _NEXT + 1, recent), np.uint8)


@compiled
def likeness(sketches: Any, flagged: Bools, memory: Any, level: float, most_uses: int) -> Floats:
    """For each sample, the largest share of its codes that one of the other verdict has too.

    Each then joins the `memory`. A share above `level` counts as a use of that partner.
    """
    found, recent = np.zeros(len(sketches)), memory.shape[2]
    shared = np.empty(recent, np.uint8)
    for row in range(len(found)):
        own, others, size = memory[int(flagged[row])], memory[int(not flagged[row])], 0
        place, shared[:] = own[_NEXT, 0] % recent, 0
        for at in range(CODES):
            own[at, place] = code = sketches[row, at]
            if code:
                size, theirs = size + 1, others[at]
                for other in range(recent):
                    shared[other] += theirs[other] == code
        own[_SIZE, place], own[_USES, place], own[_NEXT, 0] = size, 0, (place + 1) % recent
        partner = 0
        for other in range(recent):
            codes = max(size, int(others[_SIZE, other]))
            if shared[other] > found[row] * codes and others[_USES, other] < most_uses:
                found[row], partner = shared[other] / codes, other
        others[_USES, partner] += found[row] > level
    return found
