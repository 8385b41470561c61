"""A `PassageClassifier`, as a weight for each word of the attacker's lexicon."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.parts import behaves_as
from stockade.models.passage.estimator import PassageClassifier
from stockade.threat.space import Space
from stockade.threat.text.lexicon import Lexicon


@dataclass(frozen=True)
class PassageView:
    """The margin is `bias` plus the weight of the best run in the text `column`.

    `weights` has those of the lexicon's words, and then those of the `pairs`, which are keys.
    """

    column: int
    lexicon: Lexicon
    weights: Floats
    pairs: Ints
    bias: float

    def margins(self, texts: Sequence[str]) -> tuple[Floats, Floats]:
        """The margin of each text, and the magnitude of the terms in it."""
        from stockade.models.passage.pairs import terms_of_texts
        from stockade.models.passage.runs import best_runs

        words = [self.lexicon.positions(text) for text in texts]
        starts = np.cumsum([0, *map(len, words)])
        numbers = np.concatenate([starts[:0], *words])
        terms = terms_of_texts(numbers, starts, self.pairs, len(self.lexicon))
        sums, _ = best_runs(terms, 2 * starts, self.weights)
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
    places, weights = feature_map.source - space.first_word[column], np.zeros(len(lexicon))
    weights[places], of_pairs = np.split(model.weights_, [len(places)])
    if (of_pairs < 0).any():
        return None
    first, second = np.divmod(model.pairs_, len(places))
    order = np.argsort(keys := places[first] * len(lexicon) + places[second])
    weights = np.append(weights, of_pairs[order])
    return PassageView(column, lexicon, weights, keys[order], model.bias_)
