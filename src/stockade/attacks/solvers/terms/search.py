"""A greedy search on term counts, which is far quicker than scoring edited text."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.solvers.terms import slopes
from stockade.attacks.solvers.terms.beside import Option, Shortfall
from stockade.attacks.solvers.terms.insertions import Insertions
from stockade.attacks.solvers.terms.lines import shape_of
from stockade.attacks.solvers.terms.messages import Draft, TermMessage, TermReading
from stockade.threat.limits import exceeds

_CHANGES = 500
_LONGEST_RUN = 2
_DISGUISES_TRIED = 2
_HINTS = 8

Step = tuple[Draft, TermReading]


class TermSearch:
    """Takes the disguise or run of words that does most for its price, and keeps the best evasion.

    Parameters
    ----------
    aim
        A margin at which the message passes.
    shortfall
        For an amount by which the margin has yet to fall, what other columns would pay for it.
    only_appends
        Whether words go only at the end of the text.

    Attributes
    ----------
    best, cost
        The edits of the text in the cheapest evasion found, and the cost of that evasion.
    """

    def __init__(
        self,
        message: TermMessage,
        aim: float,
        shortfall: Shortfall,
        budget: float,
        effort: float,
        only_appends: bool,
    ) -> None:
        self.message, self._view = message, message.vocabulary.view
        self._aim, self._shortfall, self._budget = aim, shortfall, budget
        self._steps, self._only_appends = int(_CHANGES * effort), only_appends
        self.best: Draft | None = None
        self.cost = math.inf
        self._hints: dict[Draft, tuple[float, float]] = {}

        changes, endings = message.disguises.changes, message.disguises.endings
        ended = message.original.occurrences[0, endings.occurrences]
        terms = message.places(np.append(changes.terms, ended))
        keys = np.append(changes.disguises, endings.disguises) * len(message.terms) + terms
        keys, which = np.unique(keys, return_inverse=True)
        self._disguises, self._terms = np.divmod(keys, len(message.terms))
        self._amounts = np.bincount(which, np.append(changes.amounts, -np.ones(len(ended))))
        self._ones, self._no_tolls = np.ones(len(message.terms), np.int64), 0 * message.pulls

    def run(self, draft: Draft, by_margin: bool = False) -> None:
        """Go on from a draft until the message passes.

        Progress is the fall of the margin itself, or else of its excess times the norm, which
        looks further ahead: it does not favour diluting a message that must lose its spam anyway.
        """
        step: Step | None = draft, self.message.read(draft)
        for _ in range(self._steps):
            if step is None or self._keeps(*step):
                return
            if self.message.cost(step[0]) >= min(1.2 * self._budget, self.cost):
                return
            step = self._extended(*step, self._aim, by_margin)

    def take_hint(self, draft: Draft, reading: TermReading) -> None:
        """Try edits that a bound cannot rule out."""
        written, end = self.message.vocabulary.written, len(reading.ends) - 1
        added = tuple(
            (end if self._only_appends else gap, addition)
            for gap, addition in draft.added
            if written[addition] >= 0
        )
        self._hints[replace(draft, added=added)] = self.message.cost(draft), -reading.margin
        if added == draft.added:
            self._keeps(draft, reading)

    def try_harder(self) -> None:
        """Go on from the dearest hints that came nearest, and then lower the margin itself."""
        for hint in sorted(self._hints, key=self._hints.__getitem__, reverse=True)[:_HINTS]:
            self.run(hint)
        self.run(Draft(), by_margin=True)

    def lowest_within(self, budgets: Floats) -> Iterator[Option]:
        """For each of some rising budgets, the changes that lower the margin most."""
        message = self.message
        draft, reading = Draft(), message.original
        further: Step | None = draft, reading
        for budget in budgets:
            while further is not None and not exceeds(message.cost(further[0]), budget):
                draft, reading = further
                further = self._extended(draft, reading, reading.margin - 1e3, by_margin=True)
            yield Option(message.original.margin - reading.margin, message.changes(draft))

    def _keeps(self, draft: Draft, reading: TermReading) -> bool:
        """Keep a draft that is part of a cheaper evasion. True if it passes by itself."""
        if passes := reading.margin <= self._aim:
            draft = self._pruned(draft)
        rest = 0.0 if passes else self._shortfall(np.array([reading.margin - self._aim]))[0]
        if (cost := self.message.cost(draft) + rest) < self.cost:
            self.best, self.cost = draft, cost
        return passes

    def _extended(
        self, draft: Draft, reading: TermReading, aim: float, by_margin: bool
    ) -> Step | None:
        message, view = self.message, self._view
        # A line that touches the threshold, or else the present margin, at the present norm.
        ratio = (reading.margin if by_margin else aim) - view.bias
        slope = {"l2": -ratio / (2 * (reading.norm or 1.0)), "l1": -ratio, None: 0.0}[view.norm]
        counts, weights = message.all_counts(reading), slope * message.masses
        drafts = [
            *self._disguised(draft, counts, weights),
            *self._with_runs(draft, reading, counts, weights),
        ]

        def excess(it: TermReading) -> float:
            return (it.margin - aim) * (1.0 if by_margin else it.norm or 1.0)

        def merit(step: Step) -> float:
            # Progress past the aim counts only to break ties, so that the last change is cheap.
            progress = excess(reading) - max(excess(step[1]), 1e-6 * excess(step[1]))
            return progress / (message.cost(step[0]) - message.cost(draft))

        best = max(((it, message.read(it)) for it in drafts), key=merit, default=None)
        return best if best and merit(best) > 0 else None

    def _disguised(self, draft: Draft, counts: Ints, weights: Floats) -> Iterator[Draft]:
        """The draft with each of the disguises that promise most."""
        view, disguises, terms = self._view, self.message.disguises, self._terms
        changed = counts[terms] + self._amounts
        old = view.frequency(counts[terms])
        new = view.frequency(changed if view.has_signs else np.maximum(changed, 0))
        parts = self.message.pulls[terms] * (old - new)
        parts += weights[terms] * (view.mass(old) - view.mass(new))
        gains = np.bincount(self._disguises, parts, len(disguises)).astype(float)
        best = disguises.best_of_each_word(gains)
        best = best[~np.isin(disguises.words[best], disguises.words[list(draft.disguised)])]
        for disguise in best[:_DISGUISES_TRIED].tolist():
            yield replace(draft, disguised=(*draft.disguised, disguise))

    def _with_runs(
        self, draft: Draft, reading: TermReading, counts: Ints, weights: Floats
    ) -> Iterator[Draft]:
        """The draft with the best word more, and with the best few."""
        message, vocabulary = self.message, self.message.vocabulary
        if math.isinf(vocabulary.add):
            return
        reaches = self._ones, self._ones if self._view.has_signs else np.minimum(counts, 1)
        up, down, _, _ = slopes.slopes(
            message.pulls, weights, shape_of(self._view), counts, reaches, self._no_tolls
        )
        alone = np.where(vocabulary.written >= 0, vocabulary.gains(up, down), -np.inf)
        if np.isinf(alone.max()):
            return
        first = len(reading.ends) - 1 if self._only_appends else 0
        most = _LONGEST_RUN if vocabulary.phrases else 1
        ending = down[message.places(reading.occurrences[0])]
        pairs, gaps = up[vocabulary.pairs[2]], reading.ends[first:]
        best = Insertions(vocabulary, reading, alone, (pairs, pairs), ending, gaps, most).best
        for count in range(1, most + 1):
            if added := [(first + gap, addition) for gap, addition in best(count)]:
                yield replace(draft, added=(*draft.added, *added))

    def _pruned(self, draft: Draft) -> Draft:
        """Drop the changes that later ones made needless."""
        for part in ("added", "disguised"):
            needed = set()
            for at in reversed(range(len(getattr(draft, part)))):
                changes = getattr(draft, part)
                shorter = replace(draft, **{part: changes[:at] + changes[at + 1 :]})
                if changes[at] not in needed and self.message.read(shorter).margin <= self._aim:
                    draft = shorter
                else:
                    needed.add(changes[at])
        return draft
