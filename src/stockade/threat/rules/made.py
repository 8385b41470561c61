"""Derived columns that the samples lack, because the model's pipeline makes them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Floats
from stockade.threat.containers.wrapping import container_of
from stockade.threat.declaration import Declared
from stockade.threat.expressions import Expression
from stockade.threat.rule_checks import within
from stockade.threat.rules.binding import bound_number
from stockade.threat.rules.evaluation import evaluate


def made_columns(threat: Declared, names: Collection[Any]) -> dict[Any, str]:
    """The formulas of the derived columns that are none of these, by name or by position."""
    known = {*map(str, names), *map(str, range(len(names)))}
    return {name: it for name, it in (threat.derived or {}).items() if str(name) not in known}


def without_made_columns(threat: Declared, names: Collection[Any]) -> Declared:
    made = made_columns(threat, names)
    kept = {name: it for name, it in (threat.derived or {}).items() if name not in made}
    return replace(threat, derived=kept) if made else threat


@dataclass(frozen=True)
class Widening:
    """Appends a column for each of the `formulas`, in order, to a frame or an array."""

    formulas: Mapping[Any, str]

    def __call__(self, X: Any) -> Any:
        for name, source in self.formulas.items():
            with within(f"derived column {name!r}"):
                values = _worked_out(source, X)
            if isinstance(X, pd.DataFrame):
                X = pd.concat([X, pd.Series(values, X.index, name=name)], axis=1)
            else:
                X = np.column_stack([X, values])
        return X

    def threat_for(self, threat: Declared, X: Any) -> Declared:
        """The threat model for the wider samples. An array's columns go by position."""
        if isinstance(X, pd.DataFrame):
            return threat
        place = {name: X.shape[1] + at for at, name in enumerate(self.formulas)}
        derived = {place.get(name, name): it for name, it in (threat.derived or {}).items()}
        columns = {place.get(name, name): it for name, it in (threat.columns or {}).items()}
        return replace(threat, derived=derived, columns=columns)


def _worked_out(source: str, X: Any) -> Any:
    """A formula's values, in the precision of the columns that it reads."""
    table = container_of(X)
    formula = bound_number(source, table)

    def leaves(leaf: Expression) -> Floats:
        if leaf.operation == "length":
            return np.array([len(it) for it in table.texts[leaf.value]], float)
        return np.asarray(table.numbers[:, [leaf.value]].toarray().ravel())

    is_single = all(table.largest[it.value] == np.finfo(np.float32).max for it in formula.columns())
    values = np.broadcast_to(evaluate(formula, leaves), len(table))
    return values.astype(np.float32 if is_single else float)
