"""The candidates' features: a text gets the user's cleaning, and then the normaliser."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

from stockade._util import parallel, progress
from stockade._util.arrays import Ints
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import transformed
from stockade.hardening.candidates.bounded_weights import suits_passages
from stockade.hardening.candidates.inputs import CandidateInputs
from stockade.hardening.feature_sets import FeatureSet
from stockade.hardening.folds import TrainingFolds
from stockade.hardening.search import CandidateSearch
from stockade.hardening.users_model.reading import TextReading, column_reading_of, reading_of
from stockade.hardening.users_model.training_copies import untrained
from stockade.models.normalizer.estimator import TextNormalizer
from stockade.models.recipes import featuriser
from stockade.samples.containers import are_texts, take_rows
from stockade.samples.dataset import Dataset
from stockade.samples.foreign import as_pandas
from stockade.samples.splits import Sides

# Bounded weights spread the evidence over many words, so they gain from rare ones.
_VOCABULARY = 60_000
_OWN_CODE = (
    "Every candidate keeps your model's own code for cleaning text and cutting it into words. No "
    "proof sees through that code, so the candidates were compared on the texts as it leaves them, "
    "and the held-out figures rest on the evasions that were found."
)
_NOT_KEPT = (
    "Your model does not start with a ColumnTransformer, so the candidates lack any cleaning that "
    "it does to the table as a whole. To keep that, move it into the branch of the text column."
)


def has_texts(data: Dataset) -> bool:
    return bool(data.text_columns) or are_texts(data.samples)


def why_no_passages(search: CandidateSearch, inputs: CandidateInputs) -> str | None:
    """Why there are texts but no passage model, which is the defence against padding."""
    data = search.folds.data
    if not has_texts(data) or suits_passages(search, inputs):
        return None
    if not are_texts(data.samples):
        return "it reads a text alone, and this is a table. To get it, give only the texts"
    option = "--max-features" if search.options.hide is None else "--hide"
    return f"it needs every word. To get it, leave out {option}"


def runs_users_code(features: FeatureSet) -> bool:
    """Whether texts pass through code of the user's before the candidates see them."""
    return not all(isinstance(step, TextNormalizer) for step in features.folds[0].cleaning)


def candidate_features(search: CandidateSearch, users_model: Any) -> FeatureSet:
    """Stockade's own features, but with texts read as the user's model reads them, if given."""
    data = search.folds.data
    if not has_texts(data):
        return search.folds.default_features()
    detector = None if users_model is None else search.detector(users_model)
    if not are_texts(data.samples):
        if detector and not isinstance(next(iter(detector.parts.steps), None), ColumnTransformer):
            search.notes.append(_NOT_KEPT)
        return _of_table(search.folds, detector)
    few = take_rows(data.samples, np.arange(2))
    reading = reading_of(detector, few) if detector else TextReading()
    if reading.runs_users_code:
        search.notes.append(_OWN_CODE)
    if search.options.hide is None:
        reading.vectorizer.set_params(max_features=_VOCABULARY)
    return _of_texts(search.folds, reading)


def _of_texts(folds: TrainingFolds, reading: TextReading) -> FeatureSet:
    """Each text is normalised once, by the normaliser of the fold that holds it out.

    So it looks as new mail will: a normaliser leaves alone every word that it has learnt.
    """
    texts = list(transformed(reading.before, folds.data.samples))
    cleaner = _Cleaner(texts, folds.labels, folds.classes.tolist()[1], reading.after)
    tasks = [(rows, held) for (rows, _), held in zip(folds.splits, folds.judged, strict=True)]
    in_folds, cleaned = [], list(texts)
    with progress.task("Normalising", len(tasks)) as advance:
        for held, steps, its_texts in parallel.each(_Cleaner.in_fold, cleaner, tasks):
            in_folds.append(steps)
            for row, text in zip(held, its_texts, strict=True):
                cleaned[row] = text
            advance(1)
    words = folds.shared_features(clone(reading.vectorizer), cleaned)
    return FeatureSet(
        [
            replace(fold, cleaning=(*reading.before, *steps))
            for fold, steps in zip(words.folds, in_folds, strict=True)
        ],
        lambda: replace(words.whole, cleaning=(*reading.before, *cleaner.steps(words.whole.rows))),
    )


@dataclass(frozen=True)
class _Cleaner:
    """Fits normalisers to some of the texts. The user's steps come `after` each."""

    texts: list[Any]
    labels: Any
    malicious: Any
    after: tuple[Any, ...]

    def steps(self, rows: Ints) -> tuple[Any, ...]:
        # A vectoriser decodes bytes, and the normaliser does not.
        if not isinstance(self.texts[0], str):
            return self.after
        normalizer = TextNormalizer(self.malicious)
        return normalizer.fit(take_rows(self.texts, rows), self.labels[rows]), *self.after

    def in_fold(self, fold: Sides) -> tuple[Ints, tuple[Any, ...], Any]:
        """The rows that a fold holds out, its steps, and what they make of those rows."""
        rows, held = fold
        steps = self.steps(rows)
        return held, steps, transformed(steps, take_rows(self.texts, held))


def _of_table(folds: TrainingFolds, detector: Detector | None) -> FeatureSet:
    """Stockade's own features, with the cleaning inside the branch of each text column."""
    samples = folds.data.samples
    table, first = (
        featuriser(samples, folds.data.text_columns),
        pd.DataFrame(as_pandas(samples))[:2],
    )
    for name, _, column in list(table.transformers):
        if isinstance(column, list):
            continue
        few = first[column] if isinstance(column, str) else first.iloc[:, column]
        reading = column_reading_of(detector, column, few) if detector else TextReading()
        steps = *reading.before, TextNormalizer(folds.classes.tolist()[1]), *reading.after
        table.set_params(**{name: make_pipeline(*map(untrained, steps), reading.vectorizer)})
    return folds.shared_features(table, samples)
