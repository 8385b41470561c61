"""What the words of a reference say of a text. They are known only by their hashes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints, spread
from stockade.monitoring.profiles.columns import FEWEST, log_odds
from stockade.monitoring.records import check_lengths

if TYPE_CHECKING:
    from stockade.monitoring.profiles.scanning import Scan

_MOST_WORDS = 10_000


@dataclass(frozen=True)
class WordTable:
    """For some `buckets` of words: the `odds` of being flagged, and their `usage` by evasions."""

    buckets: Ints
    odds: Floats
    usage: Floats

    def __post_init__(self) -> None:
        check_lengths(self.buckets, self.odds, self.usage)

    @classmethod
    def of(cls, held: Any, flagged: Bools, added: Any) -> "WordTable":
        """From the words that each text holds, and that each evasion adds, as by `presence`."""
        bad, good, uses = (it.sum(axis=0) for it in (held[flagged], held[~flagged], added))
        counts = bad + good + uses
        common = np.flatnonzero(counts >= FEWEST)
        kept = np.sort(common[np.argsort(-counts[common], kind="stable")[:_MOST_WORDS]])
        usage = np.log1p(uses[kept] / (bad[kept] + good[kept] + 1))
        return cls(kept, log_odds(bad[kept], good[kept], flagged), usage)

    def summaries(self, scan: "Scan") -> Floats:
        from stockade.monitoring.profiles.scanning import summaries

        # The further entry is there so that no table is empty.
        odds, usage = np.append(self.odds, 0), np.append(self.usage, 0)
        return summaries(self._places[scan.buckets], scan.starts, odds, usage)

    def known_in(self, scan: "Scan", rows: Ints) -> Any:
        """A sparse matrix of which of its words these texts hold."""
        return presence(scan, rows, self._places, len(self.buckets))

    def names(self, candidates: Iterable[str]) -> list[str]:
        """The word in each bucket, where it is among these; else an empty string."""
        from stockade.monitoring.profiles.scanning import scanned

        words, names = sorted(set(candidates)), np.full(len(self.buckets) + 1, "", object)
        scan = scanned(words)
        single = np.flatnonzero(np.diff(scan.starts) == 1)
        names[self._places[scan.buckets[scan.starts[single]]]] = np.array(words, object)[single]
        return list(names[:-1])

    @cached_property
    def _places(self) -> Any:
        from stockade.monitoring.profiles.scanning import BUCKETS

        places = np.full(BUCKETS, -1, np.int32)
        places[self.buckets] = np.arange(len(self.buckets))
        return places


def presence(scan: "Scan", rows: Ints, places: Any, width: int) -> Any:
    """A sparse matrix with a 1 at the place of each word of these texts, unless that is -1."""
    text, further = spread(np.diff(scan.starts)[rows])
    columns = places[scan.buckets[scan.starts[rows][text] + further]]
    cells = text[columns >= 0], columns[columns >= 0]
    return sparse.csr_array((np.ones(len(cells[0])), cells), (len(rows), width)).sign()
