"""The outcome of attacking some samples."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stockade._util.arrays import Bools, Floats
from stockade._util.formatting import counted
from stockade.attacks.problem import Problem
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import SET, Edits
from stockade.threat.limits import exceeds
from stockade.threat.space import Space
from stockade.threat.text.kinds import TEXT_EDITS

# Stepping just past the boundary in single precision costs about this much more than reaching it.
_NEARLY = 1e-5


@dataclass(frozen=True)
class Alteration:
    """One change, as a person would read it.

    Attributes
    ----------
    action : str
        "set" for a cell, else the edit of text: "add" or "disguise".
    name : str
        The column or the word.
    times : int
        How often the word is added.
    old, new : object
        The cell's values. None means missing.
    """

    action: str
    name: str
    times: int = 1
    old: Any = None
    new: Any = None


@dataclass(frozen=True, eq=False)
class Evasions:
    """For each sample, an interval that holds the cost of its cheapest evasion.

    Attributes
    ----------
    cost : ndarray
        Of the cheapest evasion found: 0 if the sample is missed as it is, `inf` if none was found
        within the budget.
    lower_bound : ndarray
        No cheaper evasion exists. 0 where nothing is proven.
    budget : float
        The largest cost examined.
    method : ndarray
        The attack that found each evasion; empty where none did.
    queries : int
        How many samples the model was asked to score.
    refused : int
        How many edited samples it failed on. They do not count as evasions.
    doubt : str or None
        Why every proof was dropped, if that happened.
    """

    cost: Floats
    lower_bound: Floats
    budget: float
    method: NDArray[Any] = field(repr=False)
    queries: int = field(repr=False)
    refused: int = field(repr=False)
    doubt: str | None = field(repr=False)
    space: Space = field(repr=False)
    edits: Edits = field(repr=False)

    @classmethod
    def of(cls, problem: Problem, verifier: Verifier) -> "Evasions":
        return cls(
            cost=verifier.cost[problem.targets],
            lower_bound=verifier.lower_bound(problem.targets),
            budget=problem.budget,
            method=verifier.method[problem.targets],
            queries=problem.detector.queries,
            refused=verifier.refusals.count,
            doubt=verifier.doubt,
            space=problem.space,
            edits=verifier.best(),
        )

    def __len__(self) -> int:
        return len(self.cost)

    @cached_property
    def status(self) -> NDArray[np.str_]:
        """`missed`, `evaded`, `safe` (proven for the whole budget) or `unknown`."""
        safe = exceeds(self.lower_bound, self.budget)
        cases = [self.cost == 0, np.isfinite(self.cost), safe]
        return np.select(cases, ["missed", "evaded", "safe"], "unknown")

    @property
    def exact(self) -> Bools:
        """Whether the proof meets the evasion, or covers the whole budget."""
        met = self.cost <= self.lower_bound * (1 + _NEARLY)
        return np.asarray(met | (self.status == "safe"))

    @cached_property
    def beyond_the_data(self) -> Edits:
        """The evasions that leave a range seen in the data, with just the changes that do."""
        limits, edits = self.space.limits, self.edits.on_cells
        low, high = limits.inferred_low[edits.columns], limits.inferred_high[edits.columns]
        is_outside = (edits.values < low) | (edits.values > high)
        edits = edits.where(is_outside & ~limits.is_category[edits.columns])
        return edits.changing()

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know before relying on the costs."""
        unknown, safe = ((self.status == status).sum() for status in ("unknown", "safe"))
        unproven = ((self.status == "evaded") & ~self.exact).sum()
        beyond = len(self.beyond_the_data)
        notes = {
            f"Every proof was dropped, because {self.doubt}. The costs come from a search "
            "alone.": self.doubt,
            f"In {counted(beyond, 'evasion')} a value lies beyond the range inferred from the "
            "data; declare low and high where an attacker cannot go there.": beyond,
            f"For {counted(unproven, 'sample')} the cost is an upper bound: a cheaper evasion "
            "may exist.": unproven,
            f"Unknown: for {counted(unknown, 'sample')} we found no evasion and no proof. "
            "The detection rate counts them as detected; the certified rate does not.": unknown,
            f"The safety of {counted(safe, 'sample')} rests on limits inferred from the data; "
            "an attacker who can go beyond them may get through.": safe
            and self.space.limits.rests_on_data.any(),
            f"Costs and proofs hold for an attacker who never disguises the words under keep "
            f"({len(self.space.keep):,}).": self.space.lexicons and self.space.keep,
            f"Costs and proofs hold for an attacker who adds only the words under vocabulary "
            f"({len(self.space.vocabulary or ()):,}).": self.space.lexicons
            and self.space.vocabulary,
            f"The model failed on {counted(self.refused, 'edited sample')}, which were not "
            "counted as evasions.": self.refused,
        }
        return tuple(note for note, applies in notes.items() if applies)

    @cached_property
    def samples(self) -> Any:
        """The evading samples, in the container given; unchanged where none was found."""
        return self.space.samples(self.edits)

    def changes(self, sample: int) -> list[Alteration]:
        """List what was changed in one sample.

        Parameters
        ----------
        sample : int
            Its position among the samples attacked.

        Returns
        -------
        list of Alteration
            The cells that were set, and then the words. Empty if no evasion was found.

        Examples
        --------
        >>> from stockade import evade
        >>> found = evade(lambda texts: ["cheap" in it for it in texts], ["cheap pills"])
        >>> [(change.action, change.name) for change in found.changes(0)]
        [('disguise', 'cheap')]
        """
        table, row = self.space.table, self.edits.rows[[sample]]
        cells, words = [], Counter[tuple[str, str]]()
        for column, value, kind, _ in self.edits.changes(range(len(self))[sample]):
            if kind == SET:
                old = table.value(column, table.at(row, np.array([column]))[0])
                new = table.value(column, value)
                cells.append(Alteration("set", str(table.name(column)), old=old, new=new))
            else:
                words[TEXT_EDITS[kind].name, self.space.word(column)[1]] += int(value)
        return cells + [Alteration(action, word, times) for (action, word), times in words.items()]
