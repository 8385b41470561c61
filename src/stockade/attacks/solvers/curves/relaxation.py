"""One sample's choice of a stretch for each column, relaxed by a rate on gain."""

from collections.abc import Iterator

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.solvers.curves.choices import best_at, mended, relaxed, total
from stockade.attacks.solvers.curves.stretches import Stretches
from stockade.threat.space import Space

# For each column, its first option and the one after its last.
Node = tuple[Ints, Ints]
_STAY = -1
# What a node costs beside its options, in options.
_OVERHEAD = 1000


class StretchOptions:
    """For each column: staying as it is, and then the stretches that no cheaper one outdoes.

    Attributes
    ----------
    hoped, real
        The costs and gains that the options promise, and those at their ends. A cost is a price
        raised to the norm's power, and no gain is more than `plenty`.
    slot, standing_for
        For each stretch, the place of its column, and its own option or one that outdoes it.
    """

    def __init__(self, stretches: Stretches, power: int, plenty: float = np.inf) -> None:
        def listed(values: Floats) -> Floats:
            return np.append(values, 0.0)[self._stretch]

        columns, self.slot = np.unique(stretches.column, return_inverse=True)
        slot = np.append(self.slot, np.arange(len(columns)))
        self._stretch = np.append(np.arange(len(stretches)), np.full(len(columns), _STAY))
        most_gain, gain = (np.minimum(it, plenty) for it in (stretches.most_gain, stretches.gain))
        gains, is_move = listed(most_gain), self._stretch != _STAY
        order = np.lexsort((-gains, listed(stretches.least_price), is_move, slot))
        rank = slot[order] * len(order) + np.unique(gains[order], return_inverse=True)[1]
        is_record = rank > np.maximum.accumulate(np.append(-1, rank))[:-1]
        self.standing_for = (np.cumsum(is_record) - 1)[np.argsort(order)][: len(stretches)]
        self._stretch = self._stretch[order[is_record]]
        starts = np.searchsorted(slot[order[is_record]], np.arange(len(columns) + 1))
        self.root: Node = starts[:-1], starts[1:]
        self.hoped = listed(stretches.least_price) ** power, listed(most_gain)
        self.real = listed(stretches.price) ** power, listed(gain)

    def best_within(self, limit: float) -> Ints:
        """Stretches that promise much gain for this cost: the same knapsack, turned round."""
        if not (count := len(self._stretch)):
            return self._stretch
        costs, gains = (-it[::-1] for it in self.hoped)
        node = count - self.root[1], count - self.root[0]
        picks = relaxed(gains, costs, *node, -limit)[3]
        return self.stretches_of(count - 1 - mended(gains, costs, *node, -limit, picks)[1])

    def stretches_of(self, picks: Ints) -> Ints:
        return np.setdiff1d(self._stretch[picks], [_STAY])


class StretchRelaxation:
    """Branches on a column's options, until the lengths of the stretches hold a bound down most.

    Bounds are for gaining `need`, and evasions gain `aim`.

    Attributes
    ----------
    aside
        The least bound of the nodes that were put aside, to wait for shorter stretches.
    blame
        For each stretch, how much its length mattered in such a node.
    best
        The stretches whose ends make an evasion that costs `ceiling`, if one was found.
    """

    def __init__(
        self, stretches: Stretches, space: Space, need: float, aim: float, ceiling: float
    ) -> None:
        self._space, self._need, self._aim = space, need, aim
        self.options = StretchOptions(stretches, space.power, aim)
        self._costs = stretches.least_price**space.power
        self._gains = np.minimum(stretches.most_gain, aim)
        self._cost_slack = stretches.price**space.power - self._costs
        self._gain_slack = self._gains - np.minimum(stretches.gain, aim)
        self.ceiling, self.work, self.aside = ceiling, 0.0, np.inf
        self.blame = np.zeros(len(stretches))
        self.best: Ints | None = None

    def branch(self, node: Node, bound: float) -> Iterator[tuple[float, Node]]:
        (low, high), (costs, gains) = node, self.options.hoped
        self.work += _OVERHEAD + int((high - low).sum())
        floor, rate, short, enough = relaxed(costs, gains, low, high, self._need)
        bound = max(bound, float(self._space.rounded_up(np.array(floor))))
        if bound >= self.ceiling:
            return
        real_costs, real_gains = self.options.real
        real = best_at(real_costs, real_gains, low, high, rate)
        for picks in (real, short, enough):
            self._offer(picks)
        if bound >= self.ceiling:
            return

        slack = total(real_costs, real) - rate * (total(real_gains, real) - self._need) - floor
        unevenness = mended(costs, gains, low, high, self._need, short)[0] - floor
        if unevenness <= slack / 2 or (short == enough).all():
            self._put_aside(node, bound, rate)
            return
        # Part the options that make up what is lacking from those that do not.
        column = int(np.argmax(gains[enough] - gains[short]))
        wanted = gains[short[column]] + self._need - total(gains, short)
        cut = short[column] + max(gains[short[column] : enough[column]].searchsorted(wanted), 1)
        is_cut = np.arange(len(low)) == column
        yield bound, (np.where(is_cut, cut, low), high)
        yield bound, (low, np.where(is_cut, cut, high))

    def may_help(self) -> Bools:
        """The stretches that can be part of an evasion under the ceiling."""
        rate = relaxed(*self.options.hoped, *self.options.root, self._need)[1]
        floor, excess = self._excess(self.options.root, rate)
        return np.asarray(np.maximum(self._costs, floor + excess) < self.ceiling)

    def _offer(self, picks: Ints) -> None:
        cost, picks = mended(*self.options.real, *self.options.root, self._aim, picks)
        if cost < self.ceiling:
            self.ceiling, self.best = cost, self.options.stretches_of(picks)

    def _put_aside(self, node: Node, bound: float, rate: float) -> None:
        """Blame each stretch for its slack, as a share of how far it is from its column's best."""
        (low, high), options, gap = node, self.options, self.ceiling - bound
        self.aside = min(self.aside, bound)
        # Gain is never worthless, even where the cheapest options promise enough.
        rate = max(rate, gap / self._aim)
        slack = self._cost_slack + rate * self._gain_slack
        blame = slack / (self._excess(node, rate)[1].clip(0) + gap / len(low))
        place = options.standing_for
        is_inside = (low[options.slot] <= place) & (place < high[options.slot])
        self.blame = np.maximum(self.blame, np.where(is_inside, blame, 0))

    def _excess(self, node: Node, rate: float) -> tuple[float, Floats]:
        """The node's bound at this rate, and what each stretch would add to it."""
        costs, gains = self.options.hoped
        picks = best_at(costs, gains, *node, rate)
        nets = costs[picks] - rate * gains[picks]
        floor = nets.sum() + rate * self._need * (1 - 1e-13)
        return floor, self._costs - rate * self._gains - nets[self.options.slot]
