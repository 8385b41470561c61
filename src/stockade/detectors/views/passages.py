"""A `PassageClassifier`, as a weight for each word of the attacker's lexicon."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.parts import behaves_as
from stockade.models.passage.estimator import PassageClassifier
from stockade.threat.space import Space
from stockade.threat.text.lexicon import Lexicon


@dataclass(frozen=True)
class PassageView:
    """The margin is `bias` plus the weight of the best run of words in the text `column`."""

    column: int
    lexicon: Lexicon
    weights: Floats
    bias: float

    def margins(self, texts: Sequence[str]) -> tuple[Floats, Floats]:
        """The margin of each text, and the magnitude of the terms in it."""
        from stockade.models.passage.runs import best_runs

        words = [self.lexicon.positions(text) for text in texts]
        starts = np.cumsum([0, *map(len, words)])
        sums, _ = best_runs(np.concatenate([starts[:0], *words]), starts, self.weights)
        return self.bias + sums, abs(self.bias) + sums


def passage_view(
    detector: Detector, analysis: PipelineAnalysis, space: Space
) -> PassageView | None:
    """The view, if the model reads just the words that the attacker's lexicon finds."""
    model, feature_map = detector.parts.head, analysis.feature_map
    if not (behaves_as(model, PassageClassifier) and feature_map and len(space.lexicons) == 1):
        return None
    if (model.malicious_ == model.classes_[1]) != (detector.sign > 0):
        return None
    ((column, lexicon),) = space.lexicons.items()
    weights = np.zeros(len(lexicon))
    weights[feature_map.source - space.first_word[column]] = model.weights_
    return PassageView(column, lexicon, weights, model.bias_)
