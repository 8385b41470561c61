"""The words and columns that evasions change most often."""

from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import distinct
from stockade.attacks.evasions import Evasions
from stockade.threat.edits import ACT, SET
from stockade.threat.text.kinds import text_edit_names

_CELL_ACTIONS = ("raise", "lower", "change")
_TAKE = "take"


@dataclass(frozen=True)
class Lever:
    """What evasions change, by `name`, the `action` done to it, and the `share` that do so."""

    name: str
    action: str
    share: float


def levers(evasions: Evasions, most: int = 15) -> list[Lever]:
    """The commonest changes among the evasions, the most common first."""
    space, edits = evasions.space, evasions.edits
    shift = edits.values - space.replaced_by(edits)
    cells = np.flatnonzero(edits.kinds == SET)
    shift[cells[space.limits.is_category[edits.columns[cells]]]] = np.nan
    names = [*text_edit_names(), *_CELL_ACTIONS, _TAKE]
    of_cells = len(text_edit_names()) + np.select([shift > 0, shift < 0], [0, 1], 2)
    actions = np.select(
        [edits.kinds == SET, edits.kinds == ACT], [of_cells, len(names) - 1], edits.kinds
    )
    # One number for each column, action and evasion, so that a repeat counts once.
    uses = distinct((edits.columns * len(names) + actions) * len(edits) + edits.owners)
    pairs, counts = np.unique(uses // len(edits), return_counts=True)

    evaded = (evasions.status == "evaded").sum()
    found = []
    for at in np.argsort(-counts, kind="stable")[:most]:
        column, action = divmod(int(pairs[at]), len(names))
        if names[action] == _TAKE:
            name = list(space.threat.actions or ())[column]
        else:
            name = (
                space.word(column)[1] if column >= space.table.width else space.table.name(column)
            )
        found.append(Lever(str(name), names[action], float(counts[at] / evaded)))
    return found
