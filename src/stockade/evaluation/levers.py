"""What the evasions have in common."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from stockade.attacks.evasions import Evasions
from stockade.threat.edits import DISGUISE

Action = Literal["add", "disguise", "raise", "lower", "change"]
_ACTIONS: tuple[Action, ...] = ("add", "disguise", "raise", "lower", "change")


@dataclass(frozen=True)
class Lever:
    """A word or column, what evasions do to it, and the share of evasions that do so."""

    name: str
    action: Action
    share: float


def levers(evasions: Evasions, most: int = 15) -> list[Lever]:
    """The changes that evasions lean on most."""
    space, edits = evasions.space, evasions.edits
    word = space.is_word(edits.columns)
    plain = edits.where(~word)
    shift = plain.values - space.table.at(plain.rows[plain.owners], plain.columns)
    shift[space.limits.is_category[plain.columns]] = np.nan

    actions = np.empty(len(word), np.int64)
    actions[word] = np.where(edits.values[word] == DISGUISE, 1, 0)
    actions[~word] = np.select([shift > 0, shift < 0], [2, 3], 4)
    uses = np.unique((edits.columns * len(_ACTIONS) + actions) * len(edits) + edits.owners)
    kinds, counts = np.unique(uses // len(edits), return_counts=True)

    evaded = (evasions.status == "evaded").sum()
    found = []
    for at in np.argsort(-counts, kind="stable")[:most]:
        column, action = divmod(int(kinds[at]), len(_ACTIONS))
        name = space.word(column)[1] if action < 2 else str(space.table.name(column))
        found.append(Lever(name, _ACTIONS[action], float(counts[at] / evaded)))
    return found
