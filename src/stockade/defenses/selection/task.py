"""What every evaluator of candidates is given: the task, and one step of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints, groups
from stockade.evaluation.metrics import allowed_false_positives
from stockade.threat.declaration import with_one_hot_among
from stockade.threat.limits import Limits
from stockade.threat.model import ThreatModel
from stockade.threat.reach import limits_on


@dataclass(frozen=True)
class SelectionTask:
    """The data, folds and attacker of a selection.

    Attributes
    ----------
    threat
        With its columns given by position, unless it has rules between them.
    scorer
        None stands for accuracy.
    fpr
        Security is measured at the threshold for this rate; if None, at the model's own.
    one_hot
        The positions in each group of dummy columns, declared or recognised.
    """

    X: Any
    y: Any
    malicious: Any
    folds: list[tuple[Ints, Ints]]
    threat: ThreatModel
    budget: float
    scorer: Any
    fpr: float | None
    seed: int
    one_hot: Sequence[Sequence[int]] = ()

    @cached_property
    def is_malicious(self) -> Bools:
        return np.asarray(self.y == self.malicious)

    @cached_property
    def classes(self) -> Any:
        return np.unique(self.y)

    @property
    def sign(self) -> int:
        """1 if an estimator's decision function rises with malice, or else -1."""
        return 1 if self.classes[1] == self.malicious else -1

    @cached_property
    def limits(self) -> Limits:
        return limits_on(self.X, replace(self.threat, one_hot=self.one_hot))

    def threat_on(self, columns: Ints, keys: Iterable[Any]) -> ThreatModel:
        """The threat model for just these columns, which go by these keys."""
        rules, limits = dict(self.threat.columns or {}), self.limits
        # A member keeps the price of a switch, even where it is the last of its group.
        for at in (member for group in self.one_hot for member in group):
            direction = "any" if limits.movable[at] else "fixed"
            rules[at] = {"values": [0, 1], "cost": limits.cost[at], "direction": direction}
        new_keys = dict(zip(columns.tolist(), keys, strict=True))
        kept = {key: rules[at] for at, key in new_keys.items() if at in rules}
        threat = replace(self.threat, columns=kept, one_hot=self.one_hot)
        return with_one_hot_among(threat, new_keys.get)

    @property
    def is_plain(self) -> bool:
        """Whether every column is a number that slides, with no gaps, list of values or rule."""
        if self.threat.has_rules:
            return False
        is_matrix = sparse.issparse(self.X) or (
            isinstance(self.X, np.ndarray) and self.X.dtype != object
        )
        return is_matrix and not (self.limits.choices or np.isnan(self.X.sum()))

    def thresholds(self, margins: Floats, is_benign: Bools) -> Floats:
        """The threshold at which S is measured, for each model's row of margins."""
        if self.fpr is None or not (count := int(is_benign.sum())):
            return np.zeros(len(margins))
        place = count - 1 - allowed_false_positives(count, self.fpr)
        return np.partition(margins[:, is_benign], place, axis=1)[:, place]


@dataclass(frozen=True)
class SelectionStep:
    """One step of a selection: each candidate in turn joins the `selected` columns, or leaves.

    A candidate is a column. If it is a key of `groups`, it stands for all the columns there.
    """

    selected: Ints
    candidates: Ints
    is_forward: bool
    groups: Mapping[int, Ints] = field(default_factory=dict)

    def members(self, candidate: int) -> Ints:
        """The columns that a candidate stands for."""
        return self.groups.get(candidate, np.array([candidate]))

    def subset(self, candidate: int) -> Ints:
        """The columns after this candidate has joined or left, sorted."""
        members = self.members(candidate)
        if self.is_forward:
            return np.sort(np.append(self.selected, members))
        return np.sort(self.selected[(self.selected != members[:, None]).all(axis=0)])

    def among(self, positions: Any) -> "SelectionStep":
        """The same step with only some of the candidates."""
        return replace(self, candidates=self.candidates[positions])

    def by_size(self) -> list[tuple[Ints, Ints]]:
        """For each size of group: the places of such candidates, and a row of columns for each."""
        if not self.groups:
            return [(np.arange(len(self.candidates)), self.candidates[:, None])]
        members = [self.members(candidate) for candidate in self.candidates]
        sizes = np.array([len(it) for it in members])
        return [(at, np.array([members[i] for i in at])) for _, at in groups(sizes)]


# Measures a step's candidates, with or without security. It gives two rows, generalisation G and
# security S, with a column for each candidate. S is 0 unless it is asked for.
Evaluator = Callable[[SelectionStep, bool], Floats]


def merits(measures: Floats, security_weight: float) -> Floats:
    """The value of each candidate: G + λ S / max S."""
    generalisation, security = measures
    return np.asarray(generalisation + security_weight * security / (security.max() or 1.0))


def dense(X: Any) -> Floats:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)
