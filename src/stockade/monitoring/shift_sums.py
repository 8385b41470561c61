"""Many CUSUMs side by side. Importing this loads numba, so import it late."""

import numpy as np

from stockade._util.arrays import Bools, Ints
from stockade._util.compiled import compiled


@compiled
def highest_sums(
    signals: Bools, counts: Bools, rises: Ints, falls: Ints, levels: Ints, peaks: Ints
) -> Ints:
    """The highest of the `levels` after each row of signals. A row may not count."""
    found, highest = np.empty(len(signals), np.int64), levels.max()
    for row in range(len(found)):
        if counts[row]:
            highest = 0
            for at in range(len(levels)):
                levels[at] = max(levels[at] + (rises[at] if signals[row, at] else -falls[at]), 0)
                peaks[at], highest = max(peaks[at], levels[at]), max(highest, levels[at])
        found[row] = highest
    return found
