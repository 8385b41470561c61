"""A few evasions, cut down to what a reader needs to see."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from stockade.attacks.evasions import Alteration, Evasions
from stockade.evaluation.result import AuditReport
from stockade.report.disclosure import masked_changes
from stockade.report.formatting import priced_between, shortened
from stockade.threat.text.words import Piece

_QUANTILES = (0.1, 0.5, 0.9)
_OPENING = 160
_CONTEXT = 50
_MOST_MARKS = 10
_LONGEST_MARK = 400

Excerpt = list[tuple[str, str]]


@dataclass(frozen=True)
class Sample:
    """One evasion.

    `texts` pairs a column's name, if it has one, with pieces: kept, elided, disguised, added.
    `cells` pairs each change with its direction, which stands in for an old value that is withheld.
    """

    name: str
    price: str
    exact: bool
    texts: list[tuple[str | None, Excerpt]]
    disguised: list[Alteration]
    added: list[Alteration]
    cells: list[tuple[Alteration, str]]


def telling_samples(evasions: Evasions, study: AuditReport) -> list[Sample]:
    """A cheap evasion, a typical one and a dear one; fewer if they make the same changes."""
    evaded = np.flatnonzero(evasions.status == "evaded")
    ranked = evaded[np.argsort(evasions.cost[evaded], kind="stable")].tolist()
    spread = (ranked[int(share * len(ranked))] for share in _QUANTILES if ranked)
    distinct = {frozenset(evasions.edits.changes(at)): at for at in spread}
    return [_sample(evasions, at, study) for at in distinct.values()]


def excerpt(pieces: list[Piece]) -> Excerpt:
    """The opening of a message and the surroundings of its edits, with the rest elided."""
    # Kept and marked pieces alternate, and added words close the message.
    if len(pieces) > 2 * _MOST_MARKS + 3:
        tail = pieces[-1:] if pieces[-1][0] == "added" else []
        return [*excerpt(pieces[: 2 * _MOST_MARKS + 1]), ("elided", "more disguised words"), *tail]
    shown: Excerpt = []
    for position, (kind, text) in enumerate(pieces):
        if kind == "kept":
            shown += _elided(re.sub(r"\s+", " ", text), _CONTEXT if position else _OPENING)
        else:
            shown.append((kind, shortened(text, _LONGEST_MARK)))
    return shown


def cell_text(value: Any) -> str:
    if value is None:
        return "missing"
    return f"{value:.7g}" if isinstance(value, float) else shortened(str(value), 60)


def _elided(text: str, opening: int) -> Excerpt:
    if len(text) <= opening + 2 * _CONTEXT:
        return [("kept", text)]
    # Cut between words, where the script has spaces.
    start = text[:opening].rpartition(" ")[0] or text[:opening]
    end = text[-_CONTEXT:].partition(" ")[2] or text[-_CONTEXT:]
    return [("kept", start), ("elided", ""), ("kept", end)]


def _sample(evasions: Evasions, at: int, study: AuditReport) -> Sample:
    space, edits, made = evasions.space, evasions.edits, evasions.changes(at)
    row, in_full = int(edits.rows[at]), study.data.shows_samples
    changes = made if in_full else masked_changes(made, space)
    return Sample(
        name=study.names[at] if study.names else f"Sample {row}",
        price=priced_between(evasions.lower_bound[at], evasions.cost[at], space),
        exact=bool(evasions.exact[at]),
        texts=[
            (str(space.table.name(column)) if space.table.names else None, excerpt(pieces))
            for column, pieces in space.pieces(row, edits.changes(at))
            if in_full
        ],
        disguised=[change for change in changes if change.action == "disguise"],
        added=[change for change in changes if change.action == "add"],
        cells=[
            (change, _direction(real))
            for change, real in zip(changes, made, strict=True)
            if change.action == "set"
        ],
    )


def _direction(change: Alteration) -> str:
    if not all(type(value) in (int, float) for value in (change.old, change.new)):
        return "set to"
    return "raised to" if change.new > change.old else "lowered to"
