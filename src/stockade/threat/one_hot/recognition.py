"""Recognises groups of dummy columns, by their names and by how seldom chance would make them.

A group takes moves away from the attacker, so a doubtful one is left alone.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise, takewhile

import numpy as np
from scipy.special import gammaln

from stockade._util.arrays import Bools, Ints, marked
from stockade._util.formatting import word_set
from stockade.threat.containers.base import Container

# The most that the chance may be, for independent flags that are set as often, never to meet.
_PLAUSIBLE, _STRONG = 0.05, 1e-6
# Columns named like this are separate flags, or are merely numbered.
_GENERIC = word_set(
    "is has was can uses contains flag flags word words token term tf tfidf bow char kw keyword "
    "n nb num count freq feature features feat col column var attr f v x"
)
_TO_LAST_SEPARATOR = re.compile(r".*[\W_]", re.DOTALL)
_SHORTEST_BARE_PREFIX = 3
_FEWEST_UNNAMED_WITH_NONE = 3
_FINGERPRINTED = 20_000


def recognised_groups(table: Container, taken: Collection[int], is_one_way: Bools) -> list[Ints]:
    """The members of each group that these samples show, among the columns not yet `taken`.

    Columns that are declared to move one way are flags, unless their names say otherwise.
    """
    columns, values = table.beyond_ones
    is_flag = ~marked(columns[values != 0], table.width)
    worded = [at for at, labels in table.labels.items() if labels not in ([0], [0, 1])]
    is_flag[[*taken, *table.texts, *worded]] = False
    if is_flag.sum() < 2:
        return []
    search = _GroupSearch(table, is_flag)
    search.by_name([str(name) for name in table.names or ()])
    search.among_neighbours(is_one_way)
    return search.found


def shared_prefix(names: Sequence[str]) -> str:
    """What comes before the category in these names: `country_`, or R's `country`. May be empty."""
    common = _common_start(names)
    if separated := _TO_LAST_SEPARATOR.match(common):
        return separated[0]
    return common if len(common) >= _SHORTEST_BARE_PREFIX else ""


def _common_start(names: Sequence[str]) -> str:
    """The letters that all names begin with, short of the last letter of any."""
    letters = zip(*(name[:-1] for name in names), strict=False)
    return "".join(it[0] for it in takewhile(lambda it: len(set(it)) == 1, letters))


class _GroupSearch:
    """Tries candidates in turn. The members of a group that is `found` are no longer free."""

    def __init__(self, table: Container, is_flag: Bools) -> None:
        numbers = table.numbers
        self.found: list[Ints] = []
        self._numbers, self._rows, self._is_free = numbers, len(table), is_flag
        self._counts = table.ones

    def by_name(self, names: list[str]) -> None:
        """Columns that share a prefix, the shortest prefix first."""
        order = sorted(np.flatnonzero(self._is_free[: len(names)]), key=names.__getitem__)
        ordered, columns = [names[at] for at in order], np.array(order, np.int64)
        prefixes = sorted({it for pair in pairwise(ordered) for it in _prefixes(*pair)})
        for prefix in prefixes:
            start, end = (bisect_left(ordered, it) for it in (prefix, prefix + "\U0010ffff"))
            members = np.sort(columns[start:end])
            is_generic = _is_generic(prefix)
            if self._counts[members].sum() == self._rows:
                self._try(members, _STRONG if is_generic else _PLAUSIBLE)
            elif not is_generic:
                self._try(members, _STRONG / len(prefixes))

    def among_neighbours(self, left_out: Bools) -> None:
        """Runs of columns with one set in each row; then whole stretches with at most one."""
        counts, most = self._counts, _STRONG / len(self._counts)
        # Beside a run, a column that is never set may be a flag, or a category that the rows lack.
        is_unclear = np.append(self._is_free & (counts == 0), False)
        self._is_free &= ~left_out
        # Past a column that is not free, the sum is always too large.
        sums = np.append(0, np.cumsum(np.where(self._is_free, counts, self._rows + 1)))
        starts = np.flatnonzero(self._is_free & (counts > 0))
        ends = np.minimum(np.searchsorted(sums, sums[starts] + self._rows), len(counts))
        fits = (sums[ends] - sums[starts] == self._rows) & (ends - starts > 1)
        fits &= ~is_unclear[starts - 1] & ~is_unclear[ends]
        if fits.any():
            fits &= self._may_cover_all_rows(starts, ends)
        for start, end in zip(starts[fits], ends[fits], strict=True):
            self._try(np.arange(start, end), most)

        edges = np.flatnonzero(np.diff(self._is_free, prepend=False, append=False)).reshape(-1, 2)
        for start, end in edges[np.diff(edges).ravel() >= _FEWEST_UNNAMED_WITH_NONE]:
            # No name vouches for a member, so each must shun the others too well for chance.
            its = counts[start:end]
            if its.sum() < self._rows and (self._chance([its, its.sum() - its]) <= most).all():
                self._try(np.arange(start, end), most)

    def _may_cover_all_rows(self, starts: Ints, ends: Ints) -> Bools:
        """A group's fingerprints add up to that of its rows, which rules out most runs at once."""
        numbers = self._numbers[:_FINGERPRINTED]
        weights = np.random.default_rng(0).integers(2**20, size=numbers.shape[0])
        prints = np.append(0, np.cumsum(weights @ (numbers == 1)))
        return np.asarray(prints[ends] - prints[starts] == weights.sum())

    def _try(self, members: Ints, most_chance: float) -> None:
        counts = self._counts[members]
        if counts.sum() > self._rows or not self._is_free[members].all():
            return
        if self._chance(counts) <= most_chance and self._numbers[:, members].sum(axis=1).max() <= 1:
            self.found.append(members)
            self._is_free[members] = False

    def _chance(self, counts: Ints | list[Ints]) -> np.ndarray:
        """That flags which are set so often, in rows drawn at random, never meet."""
        counts, rows = np.asarray(counts), self._rows
        apart = gammaln(rows + 1) - gammaln(rows - counts.sum(axis=0) + 1)
        anyhow = (gammaln(rows + 1) - gammaln(rows - counts + 1)).sum(axis=0)
        return np.asarray(np.exp(apart - anyhow))


def _prefixes(first: str, second: str) -> Iterator[str]:
    """The prefixes that two names share: up to a separator, and as R joins them, without one."""
    if prefix := shared_prefix([first, second]):
        common = _common_start([first, second])
        yield from (it for it in (prefix, common) if not it[-1].isdigit())


def _is_generic(prefix: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*", prefix)
    return any(word.lower() in _GENERIC for word in words)
