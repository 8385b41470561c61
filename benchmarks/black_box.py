"""The black-box search on text, beside a plain greedy attack with the same scores and words."""

import re
from collections import Counter

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.common import halves, print_table
from stockade import evade

SPAM, HAM, TRAINING, BUDGET = 40, 200, 3000, 50
# The greedy attack tries so many of the ham's commonest words on one spam, and keeps the best.
SCREENED, KEPT = 1000, 20
CORPORA = {"SMS": "smsspamcollection.zip", "Enron": "enron-spam-preprocessed.tar.xz"}


def words_of(text):
    return re.findall(r"\w+", text.lower())


def stems(text):
    return [re.sub(r"(?<=\w{3})(?:ing|ed|ly|es|s)$", "", word) for word in words_of(text)]


PIPELINES = {
    "hashing": lambda: [HashingVectorizer(n_features=2**18, alternate_sign=False)],
    "SVD": lambda: [TfidfVectorizer(min_df=2), TruncatedSVD(100, random_state=0)],
    "stemming": lambda: [TfidfVectorizer(analyzer=stems)],
}


def main():
    rows = []
    for corpus, file in CORPORA.items():
        seen, held_out = halves(file)
        for name, steps in PIPELINES.items():
            model, spam, ham = prepared(
                steps(), seen.samples, seen.is_malicious, held_out.samples, held_out.is_malicious
            )
            # Given the pipeline itself, Stockade would read its weights and not search.
            score = model.decision_function
            figures = (*searched(score, spam, ham), *greedy(score, spam, ham))
            rows.append(
                [
                    f"{corpus}, {name}",
                    *(f"{it:.2f}" for it in figures[::2]),
                    *(f"{it:.0f}" for it in figures[1::2]),
                ]
            )
    print_table(["Model", "Mean cost", "Greedy's", "Queries a message", "Greedy's"], rows)


def prepared(steps, texts, is_spam, fresh, is_fresh_spam, seed=0):
    """A fitted pipeline, some fresh spam that it flags, and some fresh ham."""
    random = np.random.default_rng(seed)
    drawn = random.permutation(len(texts))[:TRAINING]
    model = make_pipeline(*steps, LogisticRegression(C=10, max_iter=1000))
    model.fit([texts[at] for at in drawn], is_spam[drawn])
    order = random.permutation(len(fresh))
    spam, ham = ([fresh[at] for at in order if is_fresh_spam[at] == it][:HAM] for it in (1, 0))
    return model, [it for it in spam if model.predict([it])[0]][:SPAM], ham


def searched(score, spam, ham):
    """Stockade's mean cost, and its queries for each spam. Those of the ham count too."""
    found = evade(score, spam, threshold=0, budget=BUDGET, reference=ham)
    return np.minimum(found.cost, BUDGET).mean(), found.queries / len(spam)


def greedy(score, spam, ham):
    """The same for an attack that tries every change at every step, and takes the best."""
    common = Counter(word for text in ham for word in dict.fromkeys(words_of(text)))
    words = [word for word, _ in common.most_common(SCREENED)]
    scores = score([f"{spam[0]} {word}" for word in words])
    good, queries, costs = [words[at] for at in np.argsort(scores)[:KEPT]], len(words), []
    for text in spam:
        own, cost, lowest = dict.fromkeys(words_of(text)), 0, np.inf
        while lowest > 0 and cost < BUDGET:
            tried = [disguised(text, word) for word in own] + [f"{text} {word}" for word in good]
            scores = score(tried)
            best, queries, cost = scores.argmin(), queries + len(tried), cost + 1
            text, lowest = tried[best], scores[best]
            if best < len(own):
                del own[list(own)[best]]
        costs.append(cost)
    return np.mean(costs), queries / len(spam)


def disguised(text, word):
    return re.sub(rf"(?i)\b{word}\b", f"{word[0]}xq{word[1:]}", text)
