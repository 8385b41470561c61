"""All that one sample can become in the columns of the rules, and what that costs."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stockade.attacks.solvers.programs.constraints import (
    FALSE,
    TRUE,
    Constraint,
    all_of,
    at_most,
    between,
    either,
    equal,
)
from stockade.attacks.solvers.programs.curves import among
from stockade.attacks.solvers.programs.linear import Linear
from stockade.attacks.solvers.programs.program import Program
from stockade.attacks.solvers.programs.translation import Term, Translator
from stockade.threat.edits import ACT, Change
from stockade.threat.expressions import Expression
from stockade.threat.limits import TOLERANCE
from stockade.threat.rules.bound import RuledCells
from stockade.threat.space import Space
from stockade.threat.text.kinds import ADD, DISGUISE

# Tolerances go with a program's limit, so one whose answer is this much cheaper is built anew.
RESCALE = 30
# A variable this near 0 has not moved.
_STILL = 1e-12
# The most characters by which a disguise changes each use of its word.
_RESPELLED = 3


class Move(NamedTuple):
    """A column's own move: its `length`, and the price that is `fixed` or paid at a `rate`."""

    length: Linear
    fixed: float
    rate: float


class SampleProgram(Program):
    """The rules for one row. Costs are raised to the norm's power.

    Attributes
    ----------
    columns
        The value in each column of the rules.
    causes
        For each, what must be done or paid for it to change at all.
    moves, acts
        The move of each column that has its own, and how often each action is taken.
    growth
        For each text whose length is read, the most that a unit of price can take from that, and
        the most that it can add.
    """

    def __init__(self, space: Space, row: int, limit: float) -> None:
        super().__init__(limit)
        assert space.rules is not None
        self._space, self._rules, self._row = space, space.rules, row
        self._reach = limit ** (1 / space.power)
        olds = self._rules.originals(np.array([row]))[0].tolist()
        self._old: dict[int, float] = dict(zip(self._rules.places, olds, strict=True))
        self._translator = Translator(self, self, self._rules.tolerance)
        self.columns: dict[int, Term] = {}
        self.causes: dict[int, Constraint] = dict.fromkeys(self._rules.texts, TRUE)
        self.moves: dict[int, Move] = {}
        self.growth: dict[int, tuple[float, float]] = {}
        self.acts = [self._act(cost) for cost in space.action_prices.tolist()]
        for column in self._old.keys() - self._rules.derived.keys():
            is_text = column in self._rules.texts
            self.columns[column] = self._length(column) if is_text else self._cell(column)
        for column, formula in self._rules.derived.items():
            self.columns[column] = self._derived(column, formula)
        for column in self._rules.driven.tolist():
            self.require(self._within_limits(column))
        relations = zip(self._rules.relations.values(), self._rules.waived[row], strict=True)
        for relation in (it for it, is_waived in relations if not is_waived):
            self.require(self._translator.may_be(relation, True))

    def changes(
        self, values: Sequence[float], ranges: Mapping[int, tuple[float, float]] | None = None
    ) -> Iterator[Change]:
        """The edit that a solution stands for, kept from rounding out of any `ranges`."""
        limits, snapped = self._space.limits, list(values)
        for place, *_, step in self.variables:
            value = round(values[place] / step) * step if step else values[place]
            snapped[place] = value if abs(value) > _STILL else 0.0
        for number, times in enumerate(self.acts):
            if count := round(times.at(snapped)):
                yield Change(number, count, ACT)
        for column, move in self.moves.items():
            term, was_gap = self.columns[column], math.isnan(self._old[column])
            if term.gaps.at(snapped) > 0.5:
                yield from () if was_gap else [Change(column, math.nan)]
            elif was_gap or move.length.at(snapped):
                value = term.value.at(snapped)
                if column in limits.choices:
                    choices = limits.choices[column]
                    value = choices[np.abs(choices - value).argmin()]
                else:
                    low, high = (ranges or {}).get(column, (-math.inf, math.inf))
                    value = min(max(value, low, limits.low[column]), high, limits.high[column])
                yield Change(column, value)

    def leaf(self, leaf: Expression) -> Term:
        return Term.of(self._old[leaf.value]) if leaf.is_old else self.columns[leaf.value]

    def value_before(self, node: Expression) -> float:
        old = np.array([list(self._old.values())])
        return float(self._rules.value(node, RuledCells(old, old))[0])

    def has_changed(self, node: Expression) -> Constraint:
        return either(*(self.causes[it.value] for it in node.inputs()))

    def _act(self, cost: float) -> Linear:
        times = self.variable(0, math.floor(self._reach / cost * (1 + TOLERANCE)), 1)
        self.charge(times * cost, self._space.power)
        return times

    def _cell(self, column: int) -> Term:
        limits, old = self._space.limits, self._old[column]
        start, was_gap = Term.of(old), math.isnan(old)
        shifts = self._rules.actions.changes[:, self._rules.places[column]].tolist()
        acts = [it for it in zip(self.acts, shifts, strict=True) if it[1] and not was_gap]
        start = Term(start.value + Linear.sum(times * shift for times, shift in acts), start.gaps)
        self.causes[column] = either(*(at_most(-times, -1) for times, _ in acts))
        up, down = bool(limits.up[column]), bool(limits.down[column])
        if not (up or down):
            return start

        choices, step = limits.choices.get(column), float(limits.step[column])
        low, high = float(limits.low[column]), float(limits.high[column])
        origin = (
            start.value + float(limits.origin(np.array([column]), np.array([old]))[0]) * was_gap
        )
        if choices is not None and limits.is_category[column]:
            origin = Linear() if was_gap else origin
            low, high = float(choices.min(initial=np.inf)), float(choices.max(initial=-np.inf))
            step = float(not (np.append(choices, origin.constant) % 1).any())
        is_sized = not (was_gap or limits.is_category[column] or limits.norm == "l0")
        rate, cost = float(limits.rate[column]) * is_sized, float(limits.cost[column])
        reach = self._reach / rate * (1 + TOLERANCE) if is_sized else math.inf
        least = max(min(low - origin.ends[1], 0), -reach) if down or was_gap else 0.0
        most = min(max(high - origin.ends[0], 0), reach) if up or was_gap else 0.0
        spare = step * 1e-6
        length = self.variable(least - spare * (least < 0), most + spare * (most > 0), step)
        may_blank = was_gap or limits.blankable[column]
        gaps = self.variable(0, 1, 1, float(was_gap)) if may_blank else Linear()
        term, paid = Term(origin + length, gaps), self.charge(length * rate, self._space.power)

        price = cost**self._space.power
        self.moves[column] = Move(length, price * (not is_sized), rate)
        is_paid, stays = at_most(-paid, -price), equal(length)
        self.causes[column] = either(self.causes[column], TRUE if is_sized else is_paid)
        allowed = between(term.value, low, high)
        if choices is not None:
            allowed = all_of(allowed, among(term.value, choices))
        moved = all_of(allowed, term.is_number, TRUE if is_sized else is_paid)
        blanked = all_of(stays, term.is_gap, is_paid) if may_blank and not was_gap else FALSE
        if is_sized and blanked is FALSE and choices is None and low <= old <= high:
            self.require(moved)
        else:
            self.require(either(all_of(stays, equal(gaps, float(was_gap))), moved, blanked))
        if not is_sized:
            # A part of the way costs at least that part of the price.
            for end in (it for it in length.ends if it and math.isfinite(it)):
                self.require(at_most(length * (price / end) - paid))
        return term

    def _length(self, column: int) -> Term:
        """Whatever the words that are changed could make of it. Their price is not charged here."""
        space, text = self._space, self._space.table.texts[column][self._row]
        lexicon, old, (fall, rise) = space.lexicons[column], self._old[column], (0.0, 0.0)
        if (price := space.word_price(column, DISGUISE)) <= self._reach:
            # A word that the model does not know can be disguised too.
            counts = Counter(re.findall(r"\w+", text.casefold())).values()
            uses = max([lexicon.counts([text]).max(), *counts])
            fall = rise = _RESPELLED * (len(text) if lexicon.tokenizer.restorer else uses) / price
        if (price := space.word_price(column, ADD)) <= self._reach:
            # Without a vocabulary, one word can be of any length.
            longest = max(map(len, space.vocabulary or ()), default=math.inf)
            rise = max(rise, (longest + 2) / price)
        self.growth[column] = fall, rise
        if not rise:
            return Term.of(old)
        less, more = np.floor(np.array([fall, rise]) * self._reach).tolist()
        return Term(self.variable(max(old - less, 0), old + more, 1, old))

    def _derived(self, column: int, formula: Expression) -> Term:
        """Its formula, but while no input changes it keeps a value that differs from that."""
        stored, old = Term.of(self._old[column]), self._old[column]
        mismatch = float(self._rules.mismatches[column][self._row])
        is_number = column not in self._rules.may_be_gap and math.isfinite(old + mismatch)
        worked = self._translator.term(formula, must_be_finite=is_number)
        inputs = [self.columns[it.value] for it in formula.inputs()]
        self.causes[column] = self.has_changed(formula)
        if not any(it.value.terms or it.gaps.terms for it in inputs):
            return stored
        if abs(mismatch) <= self._rules.tolerance * worked.value.size:
            return worked
        is_kept = self.variable(0, 1, 1, centre=1)
        still = [equal(side, side.constant) for it in inputs for side in it]
        differ = [
            at_most(side * sign, side.constant * sign, True)
            for it in inputs
            for side in it
            for sign in (1, -1)
        ]
        is_worked_out = all_of(equal(is_kept), either(*differ), self.causes[column])
        self.require(either(all_of(equal(is_kept, 1), *still), is_worked_out))
        if math.isfinite(mismatch) and not worked.gaps.terms:
            return Term(worked.value - is_kept * mismatch)
        term = Term(self.variable(-math.inf, math.inf), self.variable(0, math.inf, 1))
        options = [
            all_of(equal(is_kept, kept), *(equal(a - b) for a, b in zip(term, it, strict=True)))
            for kept, it in enumerate((worked, stored))
        ]
        self.require(either(*options))
        return term

    def _within_limits(self, column: int) -> Constraint:
        limits, term, old = self._space.limits, self.columns[column], self._old[column]
        low, high = np.fmin(limits.low[column], old), np.fmax(limits.high[column], old)
        fits = between(term.value, float(low), float(high), self._rules.tolerance)
        if column in limits.choices:
            keys = np.union1d(limits.choices[column], [old])
            fits = all_of(fits, among(term.value, keys[~np.isnan(keys)]))
        is_held = column in self._rules.derived and column not in self._rules.may_be_gap
        may_be_gap = math.isnan(old) or not is_held
        return either(all_of(fits, term.is_number), term.is_gap if may_be_gap else FALSE)
