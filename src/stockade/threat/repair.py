"""Mends edits that break a rule between columns, by moving further columns or by moving less."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, ParallelArrays, differs, groups, places
from stockade.threat.edits import ACT, SET, Edits
from stockade.threat.expressions import COMPARISONS, Expression, number
from stockade.threat.rules.bound import RuledCells
from stockade.threat.space import Space

_SPARE_ROUNDS, _MOST_ROUNDS = 2, 30
_SECANT_STEPS = 8
_MOST_CHOICES = 30
_CELLS_AT_ONCE = 50_000


def repairs(space: Space, edits: Edits, ways: int = 1) -> tuple[Edits, Ints]:
    """Allowed versions of the candidates, and for each the candidate that it is made from.

    One that is allowed stays as it is. Any other gets up to `ways` versions in which further
    columns follow, the cheapest first, and then one in which its own changes give way. It may get
    none.
    """
    is_allowed = np.isfinite(space.costs(edits))
    parts, sources = [edits.take(np.flatnonzero(is_allowed))], [np.flatnonzero(is_allowed)]
    if space.rules is not None and len(broken := np.flatnonzero(~is_allowed)):
        mender, count = _Mender(space), _CELLS_AT_ONCE // len(space.rules.columns) + 1
        for batch in np.split(broken, range(count, len(broken), count)):
            mended, source = mender.mended(edits.take(batch), ways)
            kept = np.flatnonzero(np.isfinite(space.costs(mended)))
            parts.append(mended.take(kept))
            sources.append(batch[source[kept]])
    order = np.argsort(np.concatenate(sources), kind="stable")
    return Edits.joined(parts).take(order), np.concatenate(sources)[order]


def repaired(space: Space, edits: Edits) -> Edits:
    """With each candidate that breaks a rule repaired, or else left with no change at all."""
    if space.rules is None:
        return edits
    is_kept = space.rules.are_kept(edits.rows, space.ruled_cells(edits), space.limits)
    if not len(broken := np.flatnonzero(~is_kept)):
        return edits
    mended, sources = repairs(space, edits.take(broken))
    sources = np.append(broken[sources], np.arange(len(edits)))
    everything = Edits.joined([mended, edits.where(is_kept[edits.owners])])
    return everything.take(np.unique(sources, return_index=True)[1])


@dataclass(frozen=True)
class _Drafts(ParallelArrays):
    """Candidates on their way to a repair. A lever is one of the rules' columns, or an action.

    `levers` has the value of each column that `is_set`, and how often each action is taken.
    `is_meant` marks the levers that the `source` candidate moved, and a draft `gives_way` once a
    repair has moved one of those.
    """

    source: Ints
    rows: Ints
    levers: Floats
    is_set: Bools
    is_meant: Bools
    gives_way: Bools

    def moved(self, which: Ints, levers: Ints, values: Floats) -> "_Drafts":
        """Copies of some drafts, each with one lever at a new value."""
        new, cells = self.take(which), (np.arange(len(which)), levers)
        new.levers[cells], new.is_set[cells] = values, True
        return replace(new, gives_way=new.gives_way | new.is_meant[cells])


class _Mender:
    """A beam search. Each round solves a draft's first broken rule for each lever in turn."""

    def __init__(self, space: Space) -> None:
        assert space.rules is not None
        self._space, self._rules = space, space.rules
        self._width = len(space.rules.columns)
        self._conditions = [*space.rules.relations.values(), *self._ranges()]

    def mended(self, edits: Edits, ways: int) -> tuple[Edits, Ints]:
        drafts = given = self._drafts(edits)
        done, broken = [drafts.take(slice(0))], self._broken(drafts)
        for _ in range(min(len(self._conditions) + _SPARE_ROUNDS, _MOST_ROUNDS)):
            if not (steps := list(self._steps(drafts, broken))):
                break
            tried = _Drafts.joined([it[0] for it in steps])
            moves, left = (np.concatenate([it[at] for it in steps]) for at in (1, 2))
            prices, broken = self._prices(tried), self._broken(tried)
            # Of the values tried for one lever of one draft, only the best goes on.
            distance = broken.sum(axis=1) + left * broken.any(axis=1)
            best = _first_of_each(moves, np.lexsort((prices, distance, np.isinf(prices))), 1)
            best = best[np.isfinite(prices[best])]
            done.append(tried.take(best[distance[best] == 0]))
            kinds = 2 * tried.source + tried.gives_way
            best = best[~np.isin(kinds[best], kinds[best[distance[best] == 0]])]
            best = _first_of_each(kinds, best[np.lexsort((prices[best], distance[best]))], ways)
            drafts, broken = tried.take(best), broken[best]
        drafts = _Drafts.joined(done)
        if self._space.power == 2:
            blends = self._blends(given, drafts.take(~drafts.gives_way))
            drafts = _Drafts.joined([drafts, blends])
        order = np.lexsort((self._prices(drafts), drafts.gives_way))
        following, giving = (order[drafts.gives_way[order] == it] for it in (False, True))
        kept = [_first_of_each(drafts.source, *it) for it in ((following, ways), (giving, 1))]
        drafts = drafts.take(np.concatenate(kept))
        return self._edits(drafts, edits), drafts.source

    def _blends(self, given: _Drafts, mended: _Drafts) -> _Drafts:
        """Each candidate's repairs in one. Under l2, many short moves cost less than a long one."""
        sources, owners = np.unique(mended.source, return_inverse=True)
        blends = given.take(sources)
        weights = 1 / (self._prices(mended) - self._prices(blends)[owners]).clip(1e-12, 1e300)
        weights /= np.bincount(owners, weights)[owners]
        moves = np.zeros(blends.levers.shape)
        each = np.nan_to_num(mended.levers - blends.levers[owners]) * mended.is_set
        np.add.at(moves, owners, each * weights[:, None])
        which, levers = cells = np.nonzero(moves)
        wanted = blends.levers[cells] + moves[cells]
        blends.levers[cells] = self._nearest(blends.take(which), levers, wanted)
        blends.is_set[cells] = True
        return blends.take(~self._broken(blends).any(axis=1) & np.isfinite(self._prices(blends)))

    def _ranges(self) -> Iterator[Expression]:
        """The limits of the driven columns, as relations."""
        limits = self._space.limits
        for column in self._rules.driven.tolist():
            new, old = (Expression("column", value=column, is_old=it) for it in (False, True))
            if np.isfinite(low := limits.low[column]):
                yield Expression("<=", (Expression("min", (number(low), old)), new))
            if np.isfinite(high := limits.high[column]):
                yield Expression("<=", (new, Expression("max", (number(high), old))))

    def _drafts(self, edits: Edits) -> _Drafts:
        rules, count = self._rules, len(edits)
        times, acts = np.zeros((count, len(rules.actions.costs))), edits.where(edits.kinds == ACT)
        np.add.at(times, (acts.owners, acts.columns), acts.values)
        levers = np.hstack([self._space.ruled_cells(edits).new, times])
        sets = edits.where((edits.kinds == SET) & np.isin(edits.columns, rules.columns))
        is_set = np.hstack([np.zeros((count, self._width), bool), times > 0])
        cells = sets.owners, np.searchsorted(rules.columns, sets.columns)
        is_set[cells], levers[cells] = True, sets.values
        is_meant = is_set.copy()
        is_set[:, [rules.places[it] for it in rules.texts]] = True
        return _Drafts(
            np.arange(count), edits.rows, levers, is_set, is_meant, np.zeros(count, bool)
        )

    def _after_actions(self, drafts: _Drafts) -> Floats:
        shifts = drafts.levers[:, self._width :] @ self._rules.actions.changes
        return self._rules.originals(drafts.rows) + shifts

    def _cells(self, drafts: _Drafts) -> RuledCells:
        own = slice(self._width)
        new = np.where(drafts.is_set[:, own], drafts.levers[:, own], self._after_actions(drafts))
        return self._rules.with_derived(self._rules.originals(drafts.rows), new)

    def _broken(self, drafts: _Drafts) -> Bools:
        cells, rules = self._cells(drafts), self._rules
        broken = np.zeros((len(drafts.rows), len(self._conditions)), bool)
        for at, condition in enumerate(self._conditions):
            broken[:, at] = rules.value(condition, cells) == 0
        broken[:, : len(rules.relations)] &= ~rules.waived[drafts.rows]
        return broken

    def _steps(self, drafts: _Drafts, broken: Bools) -> Iterator[tuple[_Drafts, Ints, Floats]]:
        """Drafts with one lever moved, a key for that move, and the share of the gap left."""
        which = np.flatnonzero(broken.any(axis=1))
        for condition, at in groups(broken[which].argmax(axis=1)) if len(which) else ():
            for gap in _gaps(self._conditions[condition]):
                if not len(levers := self._levers_of(gap)):
                    continue
                owners = np.repeat(which[at], len(levers))
                its, levers = drafts.take(owners), np.tile(levers, len(at))
                cells = self._cells(its)
                before = self._rules.value(gap, cells)
                now = np.hstack([cells.new, its.levers[:, self._width :]])
                now = now[np.arange(len(levers)), levers]
                pairs, values = self._values(its, levers, now, self._roots(gap, its, levers, now))
                moved = its.moved(pairs, levers[pairs], values)
                with np.errstate(all="ignore"):
                    left = abs(self._rules.value(gap, self._cells(moved)) / before[pairs])
                keys = (owners * drafts.levers.shape[1] + levers)[pairs]
                yield moved, keys, np.nan_to_num(left, nan=1).clip(0, 1)

    def _levers_of(self, expression: Expression) -> Ints:
        rules, is_read = self._rules, np.zeros(self._width, bool)
        is_read[[rules.places[it.value] for it in expression.inputs()]] = True
        for column, formula in reversed(list(rules.derived.items())):
            if is_read[rules.places[column]]:
                is_read[[rules.places[it.value] for it in formula.inputs()]] = True
        is_free = np.isin(rules.columns, self._space.plain_columns)
        acts = rules.actions.changes[:, is_read].any(axis=1)
        return np.flatnonzero(np.append(is_read & is_free, acts))

    def _roots(self, gap: Expression, drafts: _Drafts, levers: Ints, now: Floats) -> Floats:
        """Where each lever closes the gap, by the secant method; NaN where it has no effect."""

        def gaps_at(which: Ints, values: Floats) -> Floats:
            return self._rules.value(gap, self._cells(drafts.moved(which, levers[which], values)))

        is_coded = np.isin(self._columns_of(levers), list(self._space.limits.choices))
        roots, active = np.full(len(now), np.nan), np.flatnonzero(~is_coded)
        last = now[active]
        new, last_gaps = last + np.maximum(abs(last) / 8, 1), gaps_at(active, last)
        with np.errstate(all="ignore"):
            for _ in range(_SECANT_STEPS):
                gaps = gaps_at(active, new)
                last, new = new, new - gaps * (new - last) / (gaps - last_gaps)
                goes_on = np.isfinite(new)
                roots[active[goes_on]] = new[goes_on]
                goes_on &= abs(new - last) > 1e-13 * abs(new)
                active, last_gaps = active[goes_on], gaps[goes_on]
                last, new = last[goes_on], new[goes_on]
                if not len(active):
                    break
        return roots

    def _columns_of(self, levers: Ints) -> Ints:
        """-1 for an action."""
        return np.append(self._rules.columns, -1)[np.minimum(levers, self._width)]

    def _values(
        self, drafts: _Drafts, levers: Ints, now: Floats, roots: Floats
    ) -> tuple[Ints, Floats]:
        """Allowed values to try for each draft's lever: at its root, beside it, and unmoved."""
        limits, columns = self._space.limits, self._columns_of(levers)
        start = self._unmoved(drafts)[np.arange(len(levers)), levers]
        hair = (1e-6 if self._space.table.has_single_precision else 1e-10) * (abs(roots) + abs(now))
        step = np.where(columns < 0, 1, limits.step[columns])
        beside = np.where(step > 0, step, hair + 1e-12)
        pairs = [np.tile(np.arange(len(levers)), 4)]
        wanted = [roots, roots - beside, roots + beside, start]
        for column, at in groups(columns):
            choices = limits.choices.get(column, np.empty(0))[:_MOST_CHOICES]
            pairs.append(np.repeat(at, len(choices)))
            wanted.append(np.tile(choices, len(at)))
        at, values = np.concatenate(pairs), np.concatenate(wanted)
        is_usable = np.isfinite(values) | ~differs(values, start[at])
        at = at[is_usable]
        values = self._nearest(drafts.take(at), levers[at], values[is_usable])
        is_move = differs(values, now[at])
        return at[is_move], values[is_move]

    def _nearest(self, drafts: _Drafts, levers: Ints, wanted: Floats) -> Floats:
        """For one lever of each draft, the allowed value nearest to that wanted."""
        values, cell = wanted.round().clip(0), np.flatnonzero(levers < self._width)
        columns, start = self._columns_of(levers[cell]), self._unmoved(drafts)[cell, levers[cell]]
        values[cell] = self._space.limits.nearest(columns, start, wanted[cell])
        return values

    def _unmoved(self, drafts: _Drafts) -> Floats:
        """The value at which each lever costs nothing."""
        return np.hstack([self._after_actions(drafts), 0 * drafts.levers[:, self._width :]])

    def _changes(self, drafts: _Drafts) -> tuple[Edits, Floats]:
        """What the drafts do to the levers, and the value that each change replaces."""
        start = self._unmoved(drafts)
        is_change = drafts.is_set & differs(drafts.levers, start)
        is_change[:, [self._rules.places[it] for it in self._rules.texts]] = False
        owners, levers = cells = np.nonzero(is_change)
        is_act = levers >= self._width
        columns = np.where(is_act, levers - self._width, self._columns_of(levers))
        kinds = np.where(is_act, ACT, SET)
        return Edits(drafts.rows, owners, columns, drafts.levers[cells], kinds), start[cells]

    def _prices(self, drafts: _Drafts) -> Floats:
        edits, old = self._changes(drafts)
        prices = self._space.prices(edits.columns, old, edits.values, edits.kinds)
        with np.errstate(over="ignore"):
            return np.bincount(edits.owners, prices**self._space.power, len(edits)).astype(float)

    def _edits(self, drafts: _Drafts, edits: Edits) -> Edits:
        rest = edits.take(drafts.source)
        is_ruled = (rest.kinds == SET) & np.isin(rest.columns, self._rules.columns)
        return Edits.merged([rest.where(~is_ruled & (rest.kinds != ACT)), self._changes(drafts)[0]])


def _gaps(node: Expression) -> Iterator[Expression]:
    """For each comparison within, its left side less its right."""
    if node.operation in COMPARISONS.values():
        yield Expression("sum", (node.parts[0], Expression("negative", node.parts[1:])))
    for part in node.parts:
        yield from _gaps(part)


def _first_of_each(keys: Ints, order: Ints, count: int) -> Ints:
    """Of the positions in `order`, the first `count` that have each key."""
    order = order[np.argsort(keys[order], kind="stable")]
    return np.asarray(order[places(keys[order]) < count])
