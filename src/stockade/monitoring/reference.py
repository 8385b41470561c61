"""Batches of samples as the signals see them, and the clean traffic that they learn from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.detectors.pipeline.parts import FeatureCache
from stockade.monitoring.profiles.columns import ColumnKinds
from stockade.monitoring.profiles.profile import Description, Profile
from stockade.monitoring.profiles.words import WordTable, presence
from stockade.monitoring.rehearsal import KnownEvasions, Rehearsal, rehearse
from stockade.monitoring.watched_model import WatchedModel
from stockade.samples.containers import take_rows
from stockade.samples.splits import copy_groups
from stockade.threat.model import ThreatModel


@dataclass(frozen=True)
class ScoredBatch:
    """Samples, the model's answers, and what its transformers made of them on the way."""

    samples: Any
    scores: Floats
    flagged: Bools
    features: FeatureCache
    profile: Profile | None

    @cached_property
    def accepted(self) -> Ints:
        return np.flatnonzero(~self.flagged)

    @cached_property
    def described(self) -> Description:
        assert self.profile is not None
        return self.profile.describe(self.samples)


class Reference:
    """Clean traffic. Signals may learn from the rows that are `studied`, and not from `unseen`.

    Only accepted samples can give most signals, so all flagged ones may be studied. Evasions of
    them that are `known` spare an attack.
    """

    def __init__(
        self,
        model: WatchedModel,
        samples: Any,
        threat: ThreatModel | None,
        seed: int,
        known: KnownEvasions | None = None,
    ) -> None:
        self._known = known
        self.model, self.samples, self._threat, self.seed = model, samples, threat, seed
        self.scores, self.flagged = model.detector().judge(samples)
        # Copies stay together, or a signal would seem surer of new samples than it is.
        groups = copy_groups(samples)
        self.in_first_half = (
            np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % 2 == 0
        )
        if self.in_first_half.all():
            raise InputError("the reference needs more than one distinct sample")
        if self.flagged.all():
            raise InputError("the model accepts none of the reference samples; give clean traffic")
        self.studied = np.flatnonzero(self.in_first_half | self.flagged)
        self.unseen = np.flatnonzero(~self.in_first_half & ~self.flagged)
        if len(self.unseen) < 2:
            raise InputError(
                "the reference is too small; give more clean samples that the model accepts"
            )
        self.groups = groups[self.studied]

    @cached_property
    def batch(self) -> ScoredBatch:
        return ScoredBatch(self.samples, self.scores, self.flagged, {}, self.profile)

    @cached_property
    def studied_samples(self) -> Any:
        return take_rows(self.samples, self.studied)

    @cached_property
    def rehearsal(self) -> Rehearsal | None:
        """Attacks from the studied samples, by whose places it names its sources."""
        judged = self.scores[self.studied], self.flagged[self.studied]
        if not judged[1].any():
            return None
        if known := self._known:
            known = replace(known, sources=pd.Index(self.studied).get_indexer(known.sources))
        return rehearse(self.model, self.studied_samples, judged, self._threat, self.seed, known)

    @cached_property
    def profile(self) -> Profile:
        return self.profile_from(np.ones(len(self.studied), bool))

    def profile_from(self, is_used: Bools) -> Profile:
        """One whose words come from only these of the studied samples, and their evasions."""
        if not len(self._columns.texts):
            return Profile(self._columns, None)
        held, added, sources = self._words
        flagged = self.flagged[self.studied][is_used]
        return Profile(self._columns, WordTable.of(held[is_used], flagged, added[is_used[sources]]))

    def words(self) -> Iterator[str]:
        """Those of the studied texts, by which an alarm can name what the profile has hashed."""
        for text in self._columns.text(self.studied_samples) if len(self._columns.texts) else ():
            yield from re.findall(r"[^\W_]+", text.lower())

    @cached_property
    def _columns(self) -> ColumnKinds:
        return ColumnKinds.of(self.studied_samples, self.flagged[self.studied])

    @cached_property
    def _words(self) -> tuple[Any, Any, Ints]:
        """The words of each studied text, those that each cheapest evasion adds, and its source."""
        held, attacks = self._presence(self.studied_samples), self.rehearsal
        if not (attacks and attacks.cheapest):
            return held, sparse.csr_array((0, held.shape[1])), np.empty(0, np.int64)
        evasions = self._presence(take_rows(attacks.samples, np.arange(attacks.cheapest)))
        sources = attacks.sources[: attacks.cheapest]
        return held, (evasions - held[sources]).maximum(0), sources

    def _presence(self, samples: Any) -> Any:
        from stockade.monitoring.profiles.scanning import BUCKETS, scanned

        scan = scanned(self._columns.text(samples))
        return presence(scan, np.arange(len(scan.styles)), np.arange(BUCKETS), BUCKETS)
