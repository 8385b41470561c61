"""Trains each classifier on clean and on attacked mail, and measures it."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from stockade import audit, draw_under_attack
from stockade.defenses import MultipleInstanceLR
from stockade.evaluation.good_words.statistics import WordStatistics, drawn_for_each
from stockade.evaluation.metrics import threshold_at
from stockade.models.words import word_vectorizer
from stockade.samples.splits import draw, split
from stockade.threat.text.tokenizer import Tokenizer

WORDS_ADDED = (0, 10, 50, 100, 200, 500)
TRAININGS = {"clean": 0.0, "with attacked spam": 0.5}
VOCABULARY = 5000
_ATTACKED, _INFORMED = 500, 200


def classifiers():
    plain = {"SVM": LinearSVC(C=0.1), "LR": LogisticRegression(max_iter=1000)}
    return {name: make_pipeline(word_vectorizer(VOCABULARY), it) for name, it in plain.items()} | {
        f"MILR-{kind}": MultipleInstanceLR(kind, max_features=VOCABULARY) for kind in "HTPS"
    }


def one_repeat(mails, seed, count):
    ours, theirs = split(draw(mails, count, seed), seed)
    return measure(ours.samples, ours.is_malicious, (theirs.samples, theirs.is_malicious), seed)


def measure(texts, is_spam, attackers_mail, seed):
    """One row for each classifier and training set. The attacker ranks words on mail of its own."""
    random = np.random.default_rng(seed)
    good_words = WordStatistics.of(*attackers_mail, Tokenizer()).indicative

    def padded(messages, counts):
        draws = drawn_for_each(good_words, max(WORDS_ADDED), len(messages), random)
        counts = np.broadcast_to(counts, len(messages))
        return [
            " ".join([it, *words[:k]]) for it, words, k in zip(messages, draws, counts, strict=True)
        ]

    def in_training(messages, _):
        return padded(messages, random.choice(WORDS_ADDED[1:], len(messages)))

    rows = []
    for training, share in TRAININGS.items():
        train, test = draw_under_attack(
            texts, is_spam, in_training, {True: share}, random_state=seed
        )
        spam, ham = (
            [it for it, bad in zip(test.X, test.y, strict=True) if bad == side] for side in (1, 0)
        )
        spam = random.permutation(np.array(spam, dtype=object))[:_ATTACKED].tolist()
        attacks = {count: padded(spam, count) for count in WORDS_ADDED}
        for name, model in classifiers().items():
            threshold = threshold_at(model.fit(train.X, train.y).decision_function(ham), 0.01)
            rates = {
                k: (model.decision_function(it) > threshold).mean() for k, it in attacks.items()
            }
            informed = _informed(model, spam[:_INFORMED], ham[:_INFORMED], threshold)
            rows.append({"training": training, "classifier": name, **rates, **informed})
    return pd.DataFrame(rows)


def _informed(model, spam, ham, threshold):
    labels = [True] * len(spam) + [False] * len(ham)
    result = audit(model, spam + ham, labels, threshold=threshold, good_words="none")
    return {
        "at 5 chosen": result.detection_rate[5],
        "hardness": result.hardness,
        "certified": result.certified_hardness,
    }
