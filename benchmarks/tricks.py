"""The hardened model beside TF-IDF and MILR: harder tricks, false positives, and scoring time."""

import re
import time
from itertools import cycle

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from benchmarks.common import halves, print_table, timed
from benchmarks.hardening import CORPORA
from stockade import ThreatModel
from stockade.defenses import MultipleInstanceLR
from stockade.evaluation.metrics import USUAL_FPR, threshold_at
from stockade.hardening.harden import harden_split
from stockade.hardening.options import HardeningOptions
from stockade.samples.splits import folds

MOST_SPAM = 1000
PASTED_WORDS, LONG_WORDS = 300, 2000
SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
LONG_WORD = re.compile(r"[^\W\d_]{4,}")
SIGNS = str.maketrans("asi", "@$!")


def main():
    corpora = {name: halves(file) for name, file in CORPORA.items()}
    for name, (seen, held_out) in corpora.items():
        others = {other: texts_of(it, False) for other, (_, it) in corpora.items() if other != name}
        print(f"\n### {name}\n", flush=True)
        compare(seen, held_out, others)


def compare(seen, held_out, other_ham):
    """Print one table. Each model is set to 1% false positives on the training samples."""
    plain = make_pipeline(CountVectorizer(), LogisticRegression(solver="liblinear"))
    plain.fit(seen.samples, seen.is_malicious)
    tf_idf = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, solver="liblinear"))
    models = {
        "TF-IDF": at_usual_rate(tf_idf, seen),
        "MILR": at_usual_rate(MultipleInstanceLR(), seen),
        "Hardened": hardened(seen, held_out),
    }
    rows = [
        [name, *(f"{flags(texts).mean():.1%}" for flags in models.values())]
        for name, texts in trials(seen, held_out, other_ham).items()
    ]
    times = [
        seconds(flags, held_out) / seconds(plain.predict, held_out) for flags in models.values()
    ]
    rows.append(["Scoring time, against counts with LR", *(f"{it:.1f}" for it in times)])
    print_table(["Flagged", *models], rows)


def trials(seen, held_out, other_ham):
    """Named lists of texts: spam that should be flagged, and then ham that should not."""
    random, ham = np.random.default_rng(0), texts_of(held_out, False)
    spam = [str(it) for it in random.permutation(np.array(texts_of(held_out, True), object))]
    spam, filler = spam[:MOST_SPAM], " ".join(texts_of(seen, False)).split()

    def ordinary(count):
        start = random.integers(len(filler) - count)
        return " ".join(filler[start : start + count])

    def between_sentences(text, count):
        return " ".join(f"{it} {ordinary(count)}" for it in SENTENCE_END.split(text))

    attacks = {
        "Spam": str,
        f"{PASTED_WORDS} words of ham after it": lambda it: f"{it}\n{ordinary(PASTED_WORDS)}",
        "10 words of ham after each sentence": lambda it: between_sentences(it, 10),
        "50 words of ham after each sentence": lambda it: between_sentences(it, 50),
        # The normaliser undoes none of these three, so an attacker who knows it would pick them.
        "Signs for letters (`che@p`)": lambda it: LONG_WORD.sub(with_signs, it),
        "Two letters swapped (`cehap`)": lambda it: LONG_WORD.sub(swapped, it),
        "A line break in each word": lambda it: LONG_WORD.sub(cut, it),
    }
    longest = sorted(ham, key=len)[-len(ham) // 10 :]
    return {
        **{name: list(map(attack, spam)) for name, attack in attacks.items()},
        "Ham": ham,
        "The longest tenth of the ham": longest,
        f"Ham joined into {LONG_WORDS:,} words": joined(ham),
        **{f"{name}'s ham": texts for name, texts in other_ham.items()},
    }


def with_signs(word):
    return word[0].translate(SIGNS)


def swapped(word):
    first, second, third, *rest = word[0]
    return "".join([first, third, second, *rest])


def cut(word):
    middle = len(word[0]) // 2
    return f"{word[0][:middle]}\n{word[0][middle:]}"


def joined(ham, count=200):
    """Long threads, each of whole messages. A small corpus has to give its messages again."""
    messages, threads = cycle(ham), []
    for _ in range(count):
        thread, words = [], 0
        while words < LONG_WORDS:
            thread.append(next(messages))
            words += len(thread[-1].split())
        threads.append("\n".join(thread))
    return threads


def texts_of(data, is_spam):
    return [data.samples[row] for row in np.flatnonzero(data.is_malicious == is_spam)]


def at_usual_rate(model, seen):
    """The verdicts of the trained model, at a threshold from out-of-fold scores."""
    X, y = seen.samples, seen.is_malicious
    scores = cross_val_predict(model, X, y, cv=folds(X, y, 0), method="decision_function")
    threshold = threshold_at(scores[~y], USUAL_FPR)
    model.fit(X, y)
    return lambda texts: model.decision_function(texts) > threshold


def hardened(seen, held_out):
    # The audits of `harden` are not shown here, so a few held-out samples will do for them.
    few = held_out.take(np.random.default_rng(0).permutation(len(held_out))[:200])
    options = HardeningOptions(ThreatModel())
    return harden_split(seen, few, seen.samples, (False, True), None, options).model.predict


def seconds(flags, data):
    return timed(lambda: flags(data.samples), repeats=3, clock=time.process_time)[1]
