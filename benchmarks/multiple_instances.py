"""Split T beside logistic regression on Enron: random and chosen words, and training time."""

import time

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.common import DATA, halves, print_table, timed
from stockade import audit
from stockade.defenses import MultipleInstanceLR
from stockade.io.read import read_dataset

ENRON = "enron-spam-preprocessed.tar.xz"


def main():
    whole, (seen, held_out) = read_dataset([DATA / ENRON]), halves(ENRON)
    vectorizer = CountVectorizer(binary=True, max_features=30_000, dtype=float)
    words = vectorizer.fit_transform(whole.samples)
    models = {
        "Logistic regression": (
            LogisticRegression(),
            make_pipeline(vectorizer, LogisticRegression()),
        ),
        "MILR, split T": (MultipleInstanceLR(), MultipleInstanceLR()),
    }
    rows = []
    for name, (on_words, on_texts) in models.items():
        times = [seconds(on_words, words, whole), seconds(on_texts, whole.samples, whole)]
        on_texts.fit(seen.samples, seen.is_malicious)
        result = audit(
            on_texts, held_out.samples, held_out.is_malicious, fpr=0.01, good_words="random"
        )
        (padded,) = result.good_words
        rates = padded.detection_rate[[0, -1]]
        hardness = f"{result.hardness:.2f} ({result.certified_hardness:.2f})"
        rows.append([name, *times, *(f"{rate:.1%}" for rate in rates), hardness])
    header = ["Seconds on words", "On texts", "Detected", "With 500 words", "Hardness (certified)"]
    print_table(["Model", *header], rows)


def seconds(model, X, data):
    return f"{timed(lambda: model.fit(X, data.is_malicious), clock=time.process_time)[1]:.2f}"
