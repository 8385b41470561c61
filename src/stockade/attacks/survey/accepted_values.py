"""Asks a model which unusual values it takes: blanks, new categories, logarithms of negatives."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, groups
from stockade._util.errors import InputError
from stockade.attacks.survey.new_categories import new_categories
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.threat.containers.base import Container
from stockade.threat.edits import SET, Change, Edits
from stockade.threat.inference import Encoded, holdable
from stockade.threat.rules.resolving import compared_with, reckoned_with
from stockade.threat.space import Space

# Of a model that we cannot see into, so many columns are asked about one by one.
_MOST_ASKED_ALONE = 200


def with_accepted_values(
    detector: Detector,
    space: Space,
    analyses: Sequence[PipelineAnalysis],
    encoded: Mapping[int, Encoded],
) -> Space:
    """Add the undeclared values that the model takes, and leave out those that it fails on."""
    if not len(space.plain_columns):
        return space
    table, limits = space.table, space.limits
    tester = _ValueTester(detector, space, _routes(detector, analyses, list(encoded), table))

    may_blank = limits.blankable | limits.undeclared.blank
    blankable, columns = may_blank.copy(), np.flatnonzero(may_blank & ~table.has_blanks)
    blankable[columns] = tester.accepts(columns, np.full(len(columns), np.nan))

    choices, compared = dict(limits.choices), compared_with(space.threat, table)
    offers = {
        column: [
            *new_categories(space, column, encoding, compared.get(column)),
            *(holdable(table, column, encoding.blanks) if may_blank[column] else ()),
        ]
        for column in np.flatnonzero(limits.is_category).tolist()
        for encoding in [encoded.get(column, Encoded((), False))]
    }
    for turn in range(max(map(len, offers.values()), default=0)):
        changes = [
            Change(at, table.codes(at, [it[turn]])[0]) for at, it in offers.items() if it[turn:]
        ]
        edits = Edits.of([0], [changes])
        for column, code, *_ in edits.where(tester.accepts(edits.columns, edits.values)).changes(0):
            choices[column] = np.union1d(choices[column], [code])

    refused = _refused(tester, analyses)
    # A few new values stand for all others to the model, but not to arithmetic.
    grown = (at for at, it in limits.choices.items() if len(choices[at]) > len(it))
    endless = not reckoned_with(space.threat, table).isdisjoint(grown)
    limits = replace(
        limits, blankable=blankable, choices=choices, refused=refused, lacks_choices=endless
    )
    return replace(space, limits=limits)


@dataclass(frozen=True)
class _ValueTester:
    """Tries values on the model. Columns on one of the `routes` are all taken, or all refused."""

    detector: Detector
    space: Space
    routes: Ints

    def accepts(self, columns: Ints, values: Floats) -> Bools:
        """Whether the model scores a sample that holds each of these values."""
        accepted = np.ones(len(columns), bool)
        if len(columns) and not self._scores(columns, values):
            by_route = groups(self.routes[columns])
            for _, at in by_route:
                accepted[at] = len(by_route) > 1 and self._scores(columns[at], values[at])
        return accepted

    def _scores(self, columns: Ints, values: Floats) -> bool:
        first_row, owners = np.zeros(1, np.int64), np.zeros_like(columns)
        sample = self.space.samples(Edits.of_kind(SET, first_row, owners, columns, values))
        try:
            with warnings.catch_warnings(action="ignore"):
                self.detector.judge(sample)
        except InputError:
            return False
        return True


def _routes(
    detector: Detector, analyses: Sequence[PipelineAnalysis], encoded: list[int], table: Container
) -> Ints:
    """A number for each column, the same for those that the model treats alike."""
    is_seen = detector.can_be_sent and all(it.feature_map is not None for it in analyses)
    if not is_seen and table.width <= _MOST_ASKED_ALONE:
        return np.arange(table.width)
    # Each type has a blank of its own, which a model may refuse while it takes NaN.
    types = np.unique(list(map(str, table.dtypes)), return_inverse=True)[1]
    routes = types[np.arange(table.width) % len(types)]
    for analysis in analyses:
        pairs = routes * (analysis.routes.max() + 1) + analysis.routes
        routes = np.unique(pairs, return_inverse=True)[1]
    # An encoder has a list of its own for each column.
    routes[encoded] = table.width + np.arange(len(encoded))
    return routes


def _refused(
    tester: _ValueTester, analyses: Sequence[PipelineAnalysis]
) -> dict[int, tuple[float, float]]:
    """For each column, the range that the model fails on, at or below the edge of a logarithm."""
    table, limits = tester.space.table, tester.space.limits
    floors = np.full(table.width, -np.inf)
    for analysis in analyses:
        if analysis.feature_map:
            floors = np.maximum(floors, analysis.feature_map.floors(table.width))
    columns = np.flatnonzero(np.isfinite(floors) & limits.movable & ~limits.is_category)
    floors = floors[columns]
    takes_below, takes_edge = (tester.accepts(columns, floors - gap) for gap in (0.5, 0))
    lows = np.where(takes_below, floors, -np.inf)
    highs = np.where(takes_edge, np.nextafter(floors, -np.inf), floors)
    return {
        column: (low, high)
        for column, low, high in zip(columns.tolist(), lows, highs, strict=True)
        if low <= high
    }
