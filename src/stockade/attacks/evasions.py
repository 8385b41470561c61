"""The outcome of attacking some samples."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.formatting import counted
from stockade.attacks.obstacles import way_to_a_proof
from stockade.attacks.problem import Problem
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.word_models import has_own_cleaner
from stockade.threat.edits import ACT, SET, Edits
from stockade.threat.limits import exceeds, is_met
from stockade.threat.one_hot.notes import one_hot_notes
from stockade.threat.space import LONGEST_WORD, Space
from stockade.threat.text.kinds import TEXT_EDITS

_RULES_NAMED, _SAMPLES_NAMED = 5, 5


@dataclass(frozen=True)
class Alteration:
    """One change, as a person would read it.

    Attributes
    ----------
    action : str
        "set" for a cell, "add" or "disguise" for a word, and "act" for one of the threat model's
        actions. A cell that "follows" is derived, or moved by an action.
    name : str
        The column, the word or the action.
    times : int
        How often the word is added, or the action taken.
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
        No cheaper evasion exists. 0 where the sample is missed, or every proof was dropped.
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
    obstacle : str or None
        Where some cost is not exact: the step, column or model to blame, and what would cure it.
    covered_words : tuple of str or None
        Where a model can read more words than can be listed, as one that reads characters can: the
        words whose addition the proofs cover.
    trusts_cleaner : bool
        Whether the proofs assume that a stemmer or cleaner treats each word on its own.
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
    obstacle: str | None = field(default=None, repr=False)
    covered_words: tuple[str, ...] | None = field(default=None, repr=False)
    trusts_cleaner: bool = field(default=False, repr=False)

    @classmethod
    def of(cls, problem: Problem, verifier: Verifier) -> "Evasions":
        found = cls(
            cost=verifier.cost[problem.targets],
            lower_bound=verifier.lower_bound(problem.targets),
            budget=problem.budget,
            method=verifier.method[problem.targets],
            queries=problem.detector.queries,
            refused=verifier.refusals.count,
            doubt=verifier.doubt,
            space=problem.space,
            edits=verifier.best(),
            covered_words=problem.space.listed_words if verifier.saw_inside else None,
            trusts_cleaner=verifier.saw_inside
            and any(it.is_guessed for it in problem.space.lexicons.values())
            and has_own_cleaner(problem.detector, problem.space.table.width),
        )
        if found.exact.all():
            return found
        obstacle = way_to_a_proof(problem, verifier)
        return replace(found, obstacle=obstacle)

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
        return is_met(self.lower_bound, self.cost, self.budget)

    @cached_property
    def beyond_the_data(self) -> Edits:
        """The evasions that leave a range seen in the data, with just the changes that do."""
        limits, edits = self.space.limits, self.edits.on_cells
        low, high = limits.inferred_low[edits.columns], limits.inferred_high[edits.columns]
        is_outside = (edits.values < low) | (edits.values > high)
        edits = edits.where(is_outside & ~limits.is_category[edits.columns])
        return edits.changing()

    @property
    def on_covered_words(self) -> str:
        """The words that follow a claim of proof which holds for `covered_words` alone."""
        if self.covered_words is None:
            return ""
        return f", where added words come from a list of {len(self.covered_words):,}"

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
            f"Some proofs are missing: {self.obstacle}.": self.obstacle and not self.doubt,
            f"The safety of {counted(safe, 'sample')} rests on limits inferred from the data; "
            "an attacker who can go beyond them may get through.": safe
            and self.space.limits.rests_on_data.any(),
            f"Costs and proofs hold for an attacker who never disguises the words under keep "
            f"({len(self.space.keep):,}).": self.space.lexicons and self.space.keep,
            f"Costs and proofs hold for an attacker who adds only the words under vocabulary "
            f"({len(self.space.vocabulary or ()):,}).": self.space.lexicons
            and self.space.vocabulary,
            f"Proofs hold for an attacker who adds words from a list of "
            f"{len(self.covered_words or ()):,}: those of up to {LONGEST_WORD} letters in the "
            "samples, the reference and the model, and some everyday ones. Another word, a longer "
            "run of letters or another disguise than the usual four may do more; vocabulary sets "
            "the list.": self.covered_words and not self.space.vocabulary,
            "Proofs assume that the model's own code for cleaning and cutting text treats each "
            "word on its own, as it did in every trial. They cover four spellings of each "
            "disguise.": self.trusts_cleaner,
            f"The model failed on {counted(self.refused, 'edited sample')}, which were not "
            "counted as evasions.": self.refused,
        }
        applying = (note for note, applies in notes.items() if applies)
        on_groups = one_hot_notes(self.space.table, self.edits.rows, self.status == "safe")
        return (*applying, *on_broken_rules(self), *on_groups)

    @cached_property
    def broken_already(self) -> dict[str, Ints]:
        """For each relation or formula that some samples break as they are, their positions."""
        broken = self.space.rules.broken_already(self.edits.rows) if self.space.rules else {}
        return {rule: np.flatnonzero(its) for rule, its in broken.items() if its.any()}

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
            The cells that were set, the actions and words, and then the cells that follow. Empty
            if no evasion was found.

        Examples
        --------
        >>> from stockade import evade
        >>> found = evade(lambda texts: ["cheap" in it for it in texts], ["cheap pills"])
        >>> [(change.action, change.name) for change in found.changes(0)]
        [('disguise', 'cheap')]
        """
        space, edits = self.space, self.edits.take(np.array([range(len(self))[sample]]))
        counts = Counter[tuple[str, str]]()
        for column, value, kind, _ in edits.where(edits.kinds != SET).each_change():
            if kind == ACT:
                counts["act", list(space.threat.actions or ())[column]] += int(value)
            else:
                counts[TEXT_EDITS[kind].name, space.word(column)[1]] += int(value)
        driven = space.completed(edits).on_cells
        return [
            *self._of_cells("set", edits.on_cells),
            *(Alteration(action, name, times) for (action, name), times in counts.items()),
            *self._of_cells(
                "follows", driven.where(~np.isin(driven.columns, edits.on_cells.columns))
            ),
        ]

    def _of_cells(self, action: str, edits: Edits) -> Iterator[Alteration]:
        table = self.space.table
        before = table.at(edits.rows[edits.owners], edits.columns)
        for column, was, value in zip(edits.columns.tolist(), before, edits.values, strict=True):
            old, new = table.value(column, was), table.value(column, value)
            yield Alteration(action, str(table.name(column)), old=old, new=new)


def on_broken_rules(
    evasions: Evasions, names: Sequence[str] | None = None, shown: Callable[[str], str] = str
) -> Iterator[str]:
    """Notes on the samples that break a rule before any edit, by their `names` or their rows."""
    broken = evasions.broken_already
    for rule, positions in islice(broken.items(), _RULES_NAMED):
        first = positions[:_SAMPLES_NAMED]
        named = [names[at] for at in first] if names else map(str, evasions.edits.rows[first])
        listed = ("; " if names else ", ").join([*named, *["..."] * (len(positions) > len(first))])
        verb, rows = ("breaks", "row") if len(positions) == 1 else ("break", "rows")
        yield (
            f"{len(positions):,} of {counted(len(evasions.cost), 'sample')} "
            f"({listed if names else f'{rows} {listed}'}) "
            f"already {verb} this rule, which an evasion need not mend: {shown(rule)}"
        )
    if any(len(it) > max(len(evasions.cost) / 2, _SAMPLES_NAMED) for it in broken.values()):
        yield "A rule that most samples break may be written the wrong way round: check it."
    if more := max(len(broken) - _RULES_NAMED, 0):
        yield f"Some samples already break {counted(more, 'more rule')}."
