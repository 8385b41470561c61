"""Follows the raw columns through a model's transformers, by the kinds of step in `steps/`."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from stockade._util.arrays import Ints
from stockade.detectors.pipeline.feature_map import Dependence, FeatureMap
from stockade.detectors.pipeline.parts import FeatureCache, behaves_as
from stockade.detectors.pipeline.steps import STEP_KINDS
from stockade.detectors.pipeline.steps.base import StepFindings
from stockade.detectors.pipeline.steps.tabulated import Tabulated
from stockade.threat.containers.base import Container
from stockade.threat.containers.texts import TextList
from stockade.threat.edits import Edits
from stockade.threat.space import EditedSamples, Space
from stockade.threat.text.lexicon import Lexicon


class PipelineAnalysis(StepFindings):
    """What a model's transformers do with the columns of a table: the `StepFindings`, and these.

    Attributes
    ----------
    feature_map
        None unless every feature is known to depend on one column alone. The words of `lexicons`
        count as further columns, in order.
    routes
        A number for each column, which is the same for those that pass through the same steps.
    obstacle
        The first step that could not be seen through, if any.
    bent_by
        For each column that reaches the classifier as a curve, the first step that made it one.
    stand_in
        If the steps make derived columns: a detector that is given those, and its analysis.
    word_counts
        If the one step counts the words of plain texts: what it made of the samples, as their
        `Space.values`. A binary step's counts stop at 1, beyond which the model sees no difference.
    """

    def __init__(
        self, steps: Iterable[Any], width: int, shared_lexicons: Mapping[int, Lexicon] | None = None
    ) -> None:
        super().__init__(width, shared_lexicons)
        self.routes, self._route_count = np.zeros(width, np.int64), 0
        self.obstacle: Any = None
        self.bent_by: dict[int, Any] = {}
        self.stand_in: tuple[Any, PipelineAnalysis] | None = None
        self.word_counts: Any = None
        self.feature_map = features = self.follow(steps, FeatureMap.raw(np.arange(width)))
        self._split_routes(features)
        if features and self.encoded:
            numbers = features.source[features.varies & ~features.is_coded]
            for column in self.encoded.keys() & set(numbers.tolist()):
                self.encoded[column] = replace(self.encoded[column], is_also_number=True)
        for column in self.encoded.keys() & self.vectorizers.keys():
            # A text that is also a category is more than the sum of its words.
            self.feature_map = None
            del self.encoded[column]

    def on(self, table: Container) -> "PipelineAnalysis":
        """The analysis for a table, which may hold strings, and groups of dummy columns."""
        if not self.feature_map:
            return self
        analysis = copy(self)
        # A step that refuses words may yet parse strings, such as dates, that no table lists.
        if parsed := self.tabulated.keys() & {*table.labels, *table.texts}:
            analysis.feature_map, analysis.obstacle = None, self.tabulated[min(parsed)]
        elif table.one_hot:
            analysis.feature_map = self.feature_map.folded(table)
        return analysis

    def reading(self, steps: Sequence[Any], space: Space, made: FeatureCache) -> "PipelineAnalysis":
        """The analysis with `word_counts`, if those are among what was `made` of the samples."""
        key, mapped = tuple(map(id, steps)), self.feature_map
        only_counts = len(steps) == 1 and behaves_as(steps[0], CountVectorizer)
        if not (only_counts and mapped and key in made and isinstance(space.table, TextList)):
            return self
        analysis, counts = copy(self), made[key][1]
        cells = counts.data.astype(float), mapped.source[counts.indices], counts.indptr
        analysis.word_counts = sparse.csr_array(cells, (counts.shape[0], space.width))
        return analysis

    def unedited(self, space: Space, rows: Ints) -> EditedSamples:
        """These samples as they are. Words that the model has counted are not counted again."""
        if self.word_counts is None:
            return space.contents(Edits.none(rows))
        texts = space.table.texts_after(Edits.none(rows), {})
        return EditedSamples(rows, self.word_counts[rows], texts)

    def follow(self, steps: Iterable[Any], inputs: FeatureMap | None) -> FeatureMap | None:
        for step in steps:
            self._split_routes(inputs)
            inputs = self._outputs(step, inputs)
            if inputs is None and self.obstacle is None:
                self.obstacle = step
            elif inputs is not None:
                bent = inputs.source[inputs.dependence > Dependence.STEP]
                self.bent_by = dict.fromkeys(bent.tolist(), step) | self.bent_by
        return inputs

    def _outputs(self, step: Any, inputs: FeatureMap | None) -> FeatureMap | None:
        kind = next((it for it in STEP_KINDS if it.matches(step)), Tabulated())
        if inputs is not None and kind.takes(step, inputs):
            return kind.outputs(step, inputs, self)
        kind.visit(step, self)
        return None

    def _split_routes(self, features: FeatureMap | None) -> None:
        """Give the columns behind these features other routes than the remaining columns."""
        if features is not None:
            is_here = np.zeros(self.width, bool)
            is_here[features.source[features.source < self.width]] = True
            routes, numbers = np.unique(self.routes[is_here], return_inverse=True)
            self.routes[is_here] = self._route_count + 1 + numbers
            self._route_count += len(routes)
