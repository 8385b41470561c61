"""`evade` on the held-out spam as raw text, in CPU seconds, beside the pipeline's own `predict`.

The model reads each text twice, as it is and as an evasion, so 2 times is the floor.
"""

from functools import partial
from itertools import compress
from time import process_time

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from benchmarks.common import halves, print_table, timed
from stockade import evade, workers

CORPORA = {
    "SMS": "smsspamcollection.zip",
    "SpamAssassin": "spamassassin-public-corpus.tar.xz",
    "Enron": "enron-spam-preprocessed.tar.xz",
}
MODELS = {
    "Presence, logistic regression": (True, partial(LogisticRegression, solver="liblinear")),
    "Counts, naive Bayes": (False, MultinomialNB),
}
REPEATS = 5


def main():
    with workers(jobs=1):
        rows = (row for name, file in CORPORA.items() for row in measured(name, file))
        print_table(["Data", "Model", "Texts", "`predict`", "`evade`", "Times `predict`"], rows)


def measured(corpus, file):
    seen, held_out = halves(file)
    spam = list(compress(held_out.samples, held_out.is_malicious))
    for name, (binary, classifier) in MODELS.items():
        model = make_pipeline(CountVectorizer(binary=binary), classifier())
        model.fit(seen.samples, seen.is_malicious)
        _, floor = timed(partial(model.predict, spam), REPEATS, process_time)
        found, seconds = timed(partial(evade, model, spam), REPEATS, process_time)
        assert found.exact.all()
        yield (
            corpus,
            name,
            f"{len(spam):,}",
            f"{floor:.3g}",
            f"{seconds:.3g}",
            f"{seconds / floor:.1f}",
        )
