"""What every attack is given."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints, groups
from stockade._util.options import check_options
from stockade.attacks.survey.survey import Surveys, survey, with_words
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_map import FeatureMap
from stockade.detectors.pipeline.feature_prober import FeatureProber
from stockade.detectors.pipeline.monotonicity import with_monotonicity_checked
from stockade.detectors.pipeline.parts import FeatureCache
from stockade.detectors.views.linear import feature_steps
from stockade.threat.containers.base import Container
from stockade.threat.containers.made import WithMadeColumns
from stockade.threat.containers.mail import MailList
from stockade.threat.containers.wrapping import container_like, container_of
from stockade.threat.model import ThreatModel
from stockade.threat.space import Space


@dataclass(frozen=True)
class Problem:
    """Samples to get past a detector.

    Attributes
    ----------
    scores, flagged
        The detector's answers for every sample of the space, unchanged.
    targets
        The malicious samples. The others show what limits to infer and what benign looks like.
    effort
        Multiplies every limit on counted work.
    share
        The part that these targets get of any work that all samples share.
    reference
        Further samples with texts, whose words the searches may use.
    needs_bounds
        False where only the evasions are used, so that a solver may skip a dear proof.
    """

    detector: Detector
    pipeline: PipelineAnalysis
    space: Space
    scores: Floats
    flagged: Bools
    targets: Ints
    budget: float
    effort: float
    seed: int
    share: float = 1.0
    reference: Container | None = None
    needs_bounds: bool = True

    @classmethod
    def of(
        cls,
        detector: Detector,
        X: Any,
        threat: ThreatModel | None,
        *,
        budget: float,
        effort: float = 1.0,
        seed: int = 0,
        targets: Ints | None = None,
        answers: tuple[Floats, Bools] | None = None,
        reference: Any = None,
        surveys: Surveys | None = None,
        features: FeatureCache | None = None,
    ) -> "Problem":
        """Survey the model on the samples `X`, and pose the problem of evading it.

        By default all samples are `targets`, and the detector is asked for its `answers`. Limits
        that the threat model leaves out come from the `reference` samples, or else from `X`.
        `surveys` keeps what later problems on the same samples can use again, and `features` what
        the steps made of `X` for the answers.
        """
        features = {} if features is None else features
        scores, flagged = answers or detector.judge(X, remembered=features)
        pipeline, space = survey(detector, X, threat, reference, surveys)
        pipeline = pipeline.reading(feature_steps(detector), space, features)
        targets = np.arange(len(scores)) if targets is None else targets
        return cls(detector, pipeline, space, scores, flagged, targets, budget, effort, seed)

    def __post_init__(self) -> None:
        check_options(budget=self.budget, effort=self.effort)

    @property
    def budgets(self) -> Any:
        return self.space.budgets(self.budget)

    @property
    def flagged_targets(self) -> Ints:
        return self.targets[self.flagged[self.targets]]

    @cached_property
    def feature_map(self) -> FeatureMap | None:
        """The pipeline's feature map, as far as it holds for all that the attacker can reach."""
        mapped = self.pipeline.feature_map
        probe = FeatureProber(feature_steps(self.detector), self.space)
        return mapped and with_monotonicity_checked(mapped, probe)

    @cached_property
    def opened(self) -> "Problem":
        """For a model that makes derived columns, the same for a stand-in that is given them."""
        table, stand_in = self.space.table, self.pipeline.stand_in
        if not (stand_in and isinstance(table, WithMadeColumns)):
            return self
        space = replace(self.space, table=table.whole)
        return replace(self, detector=stand_in[0], pipeline=stand_in[1], space=space)

    @cached_property
    def unruled(self) -> "Problem":
        """With `Space.unruled`, for a solver that does not know of rules."""
        return replace(self, space=self.space.unruled)

    @cached_property
    def loosened(self) -> "Problem":
        """With `Space.loosened`, all of which a view of the model must match."""
        return replace(self, space=self.space.loosened) if self.space.rules else self

    def with_open_ranges(self, columns: Bools) -> "Problem":
        """A copy in which these columns have no end but those that the user declared."""
        return replace(self, space=replace(self.space, limits=self.space.limits.opened(columns)))

    def by_stuck_columns(self, rows: Ints) -> Iterator[tuple["Problem", Ints]]:
        """These rows in groups, each with a copy that fixes the categories it cannot leave."""
        table, limits = self.space.table, self.space.limits
        if not (limits.stuck and len(rows)):
            yield self, rows
            return
        columns = np.array(list(limits.stuck))
        cells = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
        is_stuck = limits.is_stuck(cells[1], table.at(*cells)).reshape(len(rows), -1)
        kinds, kind_of_row = np.unique(is_stuck, axis=0, return_inverse=True)
        for kind, at in groups(kind_of_row.ravel()):
            is_free = ~np.isin(np.arange(table.width), columns[kinds[kind]])
            its = replace(limits, up=limits.up & is_free, down=limits.down & is_free)
            share = self.share * len(at) / len(rows)
            yield replace(self, space=replace(self.space, limits=its), share=share), rows[at]

    def with_words_of(self, reference: Any) -> "Problem":
        """A copy in which the attacker also knows the words of these samples."""
        table = self.space.table
        if not table.texts:
            return self
        is_mail = isinstance(table, MailList)
        other = container_of(reference) if is_mail else container_like(table, reference)
        space = with_words(self.space, self.pipeline, other.texts)
        return replace(self, space=space, reference=other)

    def counting_afresh(self) -> "Problem":
        """A copy whose count of queries starts at 0, for a task that reports its own."""
        detector = copy(self.detector)
        detector.queries = 0
        return replace(self, detector=detector)

    def decoded(self) -> "Problem":
        """With raw messages as their texts, for a surrogate to read. Edits mean the same."""
        table = self.space.table
        if not isinstance(table, MailList):
            return self
        return replace(self, space=replace(self.space, table=container_of(table.texts[0])))

    def against(self, detector: Detector, targets: Ints | None = None) -> "Problem":
        """The same samples and threat, for another model. It scores them only given `targets`."""
        pipeline = PipelineAnalysis(
            feature_steps(detector), self.space.table.width, self.space.lexicons
        ).on(self.space.table)
        other = replace(self, detector=detector, pipeline=pipeline)
        if targets is None:
            return other
        scores, flagged = detector.judge(self.space.table.raw)
        return replace(other, scores=scores, flagged=flagged, targets=targets)
