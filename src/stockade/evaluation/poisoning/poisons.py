"""The samples that an attacker slips into training data."""

from typing import Any

import numpy as np

from stockade._util.arrays import Ints
from stockade.attacks.survey.survey import survey
from stockade.detectors.detector import Detector
from stockade.evaluation.good_words.statistics import WordStatistics, drawn_for_each
from stockade.evaluation.good_words.writing import WordedSample, WordWriter
from stockade.evaluation.poisoning.attacked_data import AttackedSet, Forgery, shuffled_together
from stockade.samples.containers import take_rows
from stockade.samples.dataset import Dataset

STUFFING = 500
GOOD_WORDS = 100


class Poisoner:
    """Makes poison from the malicious training samples. `detector` shows which column is text."""

    def __init__(self, training: Dataset, detector: Detector, seed: int) -> None:
        self._training, self._detector, self._seed = training, detector, seed
        self._writer = writer = self._writer_of(training)
        self.attacks = ["mislabelled"]
        if writer:
            self.attacks += ["stuffed", "retrained"]
            self._words = WordStatistics.of(writer.texts, training.is_malicious, writer.tokenizer)

    def poisoned(self, attack: str, share: float) -> AttackedSet:
        """All the training data, and enough of the attacker's to make up that share of the sum."""
        samples, labels = self._training.samples, self._training.is_malicious
        random, count = np.random.default_rng(self._seed), round(len(labels) * share / (1 - share))
        rows = np.resize(random.permutation(np.flatnonzero(labels)), count)
        forgeries = []
        if count and attack == "mislabelled":
            forgeries = [Forgery(rows, take_rows(samples, rows), False)]
        elif count:
            forgeries = [Forgery(rows, self._with_words(self._writer, rows, attack, random), True)]
        return shuffled_together(samples, labels, np.arange(len(labels)), forgeries, random)

    def attacked(self, test: Dataset) -> Any:
        """The malicious test samples, attacked as those of `retrained` are, with other draws."""
        rows, random = np.flatnonzero(test.is_malicious), np.random.default_rng([self._seed, 1])
        return self._with_words(self._writer_of(test), rows, "retrained", random)

    def _writer_of(self, data: Dataset) -> WordWriter | None:
        return WordWriter.of(survey(self._detector, data.samples, None)[1])

    def _with_words(
        self, writer: WordWriter | None, rows: Ints, attack: str, random: np.random.Generator
    ) -> Any:
        assert writer
        if attack == "stuffed":
            lists = drawn_for_each(self._words.frequent, STUFFING, len(rows), random)
        else:
            lists = drawn_for_each(self._words.indicative, GOOD_WORDS, len(rows), random)
        drafts = [WordedSample(row, words) for row, words in zip(rows.tolist(), lists, strict=True)]
        return writer.knowing(set().union(*lists)).samples(drafts)
