"""What to know about one-hot groups before relying on a result."""

from collections.abc import Iterator

import numpy as np

from stockade._util.arrays import Bools, Ints
from stockade._util.formatting import counted, listed, quoted_list
from stockade.threat.containers.base import Container


def one_hot_notes(table: Container, rows: Ints, is_safe: Bools) -> Iterator[str]:
    """Which of these rows already break a group, and whether safety rests on recognised groups."""
    for group in table.one_hot:
        codes = table.at(rows, np.full(len(rows), group.column))
        broken = rows[(codes > len(group.members)) | ((codes == 0) & (not group.has_none))]
        if len(broken):
            yield (
                f"The one-hot group {group.name!r} is already broken in "
                f"{counted(len(broken), 'sample')} (at {listed(list(map(str, broken)))}, counting "
                "from 0). Such a sample keeps its values, or switches to any valid category."
            )
    if is_safe.any() and (names := [it.name for it in table.one_hot if it.is_recognised]):
        yield (
            f"Proofs take the dummy columns of {quoted_list(names)} to hold one category at a "
            "time; set one_hot to false if they can change one by one."
        )
