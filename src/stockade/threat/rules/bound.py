"""The rules of a threat model, tied to a table, and what they make of candidate evasions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, differs
from stockade.threat.containers.base import Container
from stockade.threat.edits import ACT, SET, Edits
from stockade.threat.expressions import Expression
from stockade.threat.limits import Limits
from stockade.threat.rounding import Rounding
from stockade.threat.rules.evaluation import TOLERANCES, evaluate


@dataclass(frozen=True)
class Actions:
    """Acts that may be repeated. `changes` has a row for each, over `Rules.columns`."""

    costs: Floats
    changes: Floats


@dataclass(frozen=True)
class RuledCells:
    """For some candidates, the `old` and `new` values in the rules' columns.

    A text's value is its length.
    """

    old: Floats
    new: Floats


@dataclass(frozen=True)
class Rules:
    """Relations, derived columns and actions, over the sorted `columns` that they read or move.

    `relations` are keyed by their source. `derived` is keyed by column, each after its inputs.
    Those in `may_be_gap` may come out as a gap.
    """

    table: Container
    columns: Ints
    relations: Mapping[str, Expression]
    derived: Mapping[int, Expression]
    actions: Actions
    may_be_gap: frozenset[int]

    @cached_property
    def places(self) -> dict[int, int]:
        return {column: at for at, column in enumerate(self.columns.tolist())}

    @cached_property
    def acted_on(self) -> Ints:
        return self.columns[self.actions.changes.any(axis=0)]

    @cached_property
    def driven(self) -> Ints:
        """The columns that change without being paid for themselves."""
        return np.union1d(self.acted_on, list(self.derived)).astype(np.int64)

    @cached_property
    def texts(self) -> list[int]:
        """The text columns whose length is read."""
        return [it for it in self.places if it in self.table.texts]

    def originals(self, rows: Ints) -> Floats:
        return np.asarray(self._originals[rows])

    def shifts(self, edits: Edits) -> Floats:
        """How far each candidate's actions move each of the columns."""
        acts, times = (
            edits.where(edits.kinds == ACT),
            np.zeros((len(edits), len(self.actions.costs))),
        )
        np.add.at(times, (acts.owners, acts.columns), acts.values)
        return times @ self.actions.changes

    def cells(self, edits: Edits, texts: Mapping[int, Sequence[str]]) -> RuledCells:
        """The values after the actions, then the changes of cells, and then the derivations."""
        old = self.originals(edits.rows)
        new, sets = old + self.shifts(edits), edits.on_cells
        sets = sets.where(np.isin(sets.columns, self.columns))
        new[sets.owners, np.searchsorted(self.columns, sets.columns)] = sets.values
        for column in self.texts:
            new[:, self.places[column]] = [len(it) for it in texts[column]]
        return self.with_derived(old, new)

    def with_derived(self, old: Floats, new: Floats) -> RuledCells:
        """The `new` values as the table holds them, with the derived columns worked out again."""
        columns = np.broadcast_to(self.columns, new.shape)
        cells = RuledCells(old, np.where(differs(old, new), self.table.stored(columns, new), old))
        for column, formula in self.derived.items():
            inputs = [self.places[it.value] for it in formula.inputs()]
            rows = np.flatnonzero(differs(old[:, inputs], cells.new[:, inputs]).any(axis=1))
            values = self.value(formula, cells)[rows]
            cells.new[rows, self.places[column]] = self.table.stored(rows * 0 + column, values)
        return cells

    def completed(self, edits: Edits, cells: RuledCells) -> Edits:
        """The same candidates without actions, and with a change for each cell that they move."""
        is_replaced = (edits.kinds == SET) & np.isin(edits.columns, self.driven)
        driven = np.searchsorted(self.columns, self.driven)
        owners, at = np.nonzero(differs(cells.old[:, driven], cells.new[:, driven]))
        moved = Edits.of_kind(
            SET, edits.rows, owners, self.driven[at], cells.new[owners, driven[at]]
        )
        return Edits.merged([edits.where(~is_replaced & (edits.kinds != ACT)), moved])

    def value(self, expression: Expression, cells: RuledCells) -> Floats:
        def leaves(leaf: Expression) -> Floats:
            return (cells.old if leaf.is_old else cells.new)[:, self.places[leaf.value]]

        values = evaluate(expression, leaves, self._is_single)
        return np.broadcast_to(values, len(cells.old))

    def broken(self, cells: RuledCells) -> Bools:
        """For each candidate and relation, whether it is false, and not just left open by a gap."""
        each = [self.value(it, cells) == 0 for it in self.relations.values()]
        return np.array(each, bool).reshape(len(each), len(cells.old)).T

    def are_kept(self, rows: Ints, cells: RuledCells, limits: Limits) -> Bools:
        """Whether each candidate keeps its driven columns within the limits, and its relations.

        It need not mend what its sample breaks already.
        """
        is_kept = ~(self.broken(cells) & ~self.waived[rows]).any(axis=1)
        for column in self.driven.tolist():
            old, new = cells.old[:, self.places[column]], cells.new[:, self.places[column]]
            low, high = np.fmin(limits.low[column], old), np.fmax(limits.high[column], old)
            fits = (low <= new) & (new <= high) & (abs(new) <= self.table.largest[column])
            if column in limits.choices:
                fits &= np.isin(new, limits.choices[column])
            may_be_gap = column in self.may_be_gap or column not in self.derived
            is_kept &= np.where(np.isnan(new), may_be_gap, fits) | ~differs(old, new)
        return np.asarray(is_kept)

    def loosened(self, limits: Limits) -> Limits:
        """Limits within which each driven column moves by itself, to wherever it can be driven."""
        up, down, blankable = limits.up.copy(), limits.down.copy(), limits.blankable.copy()
        up[self.driven] = down[self.driven] = blankable[list(self.may_be_gap)] = True
        step = limits.step.copy()
        steps = self.actions.changes / np.where(step > 0, step, 1)[self.columns]
        step[self.columns[(steps % 1 > 0).any(axis=0)]] = 0
        return replace(limits, up=up, down=down, blankable=blankable, step=step)

    @cached_property
    def waived(self) -> Bools:
        """For each sample and relation, whether it breaks that as it is."""
        return self.broken(RuledCells(self._originals, self._originals))

    def broken_already(self, rows: Ints) -> dict[str, Bools]:
        """For each relation and derivation, which of these samples break it as they are."""
        found = dict(zip(self.relations, self.waived[rows].T, strict=True))
        for column, mismatch in self.mismatches.items():
            # A file may hold it with fewer digits than its formula gives.
            stored = np.nan_to_num(self._originals[:, self.places[column]])
            allowed = Rounding.of(stored).error(stored[rows]) + self.tolerance * abs(stored).max()
            found[f"the formula of {self.table.name(column)}"] = ~(abs(mismatch[rows]) <= allowed)
        return found

    @cached_property
    def mismatches(self) -> dict[int, Floats]:
        """By derived column, its formula less its value in each sample; NaN if one is a gap."""
        found, cells = {}, RuledCells(self._originals, self._originals)
        for column, formula in self.derived.items():
            worked, stored = self.value(formula, cells), cells.old[:, self.places[column]]
            found[column] = np.where(differs(worked, stored), worked - stored, 0.0)
        return found

    @property
    def tolerance(self) -> float:
        return TOLERANCES[self._is_single]

    @cached_property
    def _originals(self) -> Floats:
        values: Floats = self.table.numbers[:, self.columns].toarray()
        for column in self.texts:
            values[:, self.places[column]] = [len(it) for it in self.table.texts[column]]
        return values

    @cached_property
    def _is_single(self) -> bool:
        return bool((self.table.largest[self.columns] == np.finfo(np.float32).max).any())
