"""The candidates' features: a text gets the user's cleaning, and then the normaliser."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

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
    texts, everything = list(transformed(reading.before, folds.data.samples)), len(folds.data)

    def cleaning(rows: Any) -> tuple[Any, ...]:
        # A vectoriser decodes bytes, and the normaliser does not.
        if not isinstance(texts[0], str):
            return reading.after
        normalizer = TextNormalizer(folds.classes.tolist()[1])
        return normalizer.fit(take_rows(texts, rows), folds.labels[rows]), *reading.after

    in_folds, cleaned = [cleaning(rows) for rows, _ in folds.splits], list(texts)
    for steps, held in zip(in_folds, folds.judged, strict=True):
        for row, text in zip(held, transformed(steps, take_rows(texts, held)), strict=True):
            cleaned[row] = text
    words = folds.shared_features(clone(reading.vectorizer), cleaned)
    return FeatureSet(
        [
            replace(fold, cleaning=(*reading.before, *steps))
            for fold, steps in zip(words.folds, in_folds, strict=True)
        ],
        lambda: replace(words.whole, cleaning=(*reading.before, *cleaning(np.arange(everything)))),
    )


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
