"""A model, clean traffic for it, and the attacks that get past it."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from benchmarks.common import DATA
from benchmarks.pipelines.case import FILES
from stockade import Monitor, evade
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from stockade.monitoring.monitor import signals_of
from stockade.monitoring.reference import ScoredBatch
from stockade.samples.containers import stacked, take_rows
from stockade.threat.tricks import TRICKS
from stockade.threat.tricks.base import Filler

MOST, ATTACKED = 12_000, 150


@cache
def shuffled(name):
    file, options = FILES[name]
    data = read_dataset([DATA / file], ReadOptions(**options))
    rows = np.random.default_rng(0).permutation(len(data))[:MOST]
    X = take_rows(data.samples, rows)
    return X.select_dtypes("number") if isinstance(X, pd.DataFrame) else X, data.is_malicious[rows]


@dataclass(frozen=True)
class Traffic:
    """A third of the samples train the model. Attacks start from others."""

    name: str

    @cached_property
    def model(self):
        X, y = shuffled(self.name)
        words = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
        model = words if self.is_text else LGBMClassifier(verbose=-1, n_jobs=1)
        return model.fit(take_rows(X, np.arange(len(y) // 3)), y[: len(y) // 3])

    @property
    def is_text(self):
        return isinstance(shuffled(self.name)[0], list)

    @cached_property
    def _rows(self):
        """Those that attackers use, by class, and the rest."""
        y = shuffled(self.name)[1]
        rows = np.arange(len(y) // 3, len(y))
        bad, good = (rows[y[rows] == it][:ATTACKED] for it in (True, False))
        return bad, good, np.setdiff1d(rows, [*bad, *good])

    def watched(self, seed):
        """A monitor of half of the clean samples, those, and the other half."""
        rows = np.array_split(np.random.default_rng(seed).permutation(self._rows[2]), 2)
        reference, pool = (take_rows(shuffled(self.name)[0], it) for it in rows)
        return Monitor(self.model, reference, random_state=seed), reference, pool

    @cached_property
    def attacks(self):
        X, random = shuffled(self.name)[0], np.random.default_rng(0)
        bad, good, rest = (take_rows(X, it) for it in self._rows)
        bad = take_rows(bad, np.flatnonzero(self.model.predict(bad)))
        found = {"Cheapest evasions": evade(self.model, bad, reference=rest).samples}
        if self.is_text:
            for name, ham in (("ham", good), ("other ham", self.other_ham())):
                words = " ".join(ham).split()
                starts = random.integers(len(words) - 300, size=len(bad))
                pairs = zip(bad, starts, strict=True)
                found[f"300 words of {name}"] = [
                    " ".join([it, *words[at : at + 300]]) for it, at in pairs
                ]
            for name in ("padding", "lookalikes", "invisible", "spacing"):
                forms = TRICKS[name].variants(Filler(good, self._best_words()))
                forms = [it for it in forms if it.added_length < 10_000]
                found[f"`{name}`"] = [forms[at % len(forms)](it) for at, it in enumerate(bad)]
            mixed = [
                " ".join([it, *spam.split()[:15]]) for it, spam in zip(good, bad, strict=False)
            ]
        else:
            is_kept = random.random(bad.shape) < 1 / 4
            mixed = bad.where(is_kept, good[: len(bad)].to_numpy())
        found["From benign samples"] = mixed
        return {name: self.accepted(it) for name, it in found.items()}

    def knowing(self, monitor, reference, count=40):
        """Evasions that stay under the cuts of the second model and the pile-up, and their cost."""
        signals, baseline = signals_of(monitor), monitor._alarm.baseline

        def suspicion(samples):
            scores, _ = monitor._judge(samples)
            batch = ScoredBatch(samples, scores, np.zeros(len(scores), bool), {}, baseline.profile)
            watching = signals["second model"], signals["pile-up"]
            over = [it.observe(batch, None).suspicion - it.rate.levels[0] for it in watching]
            return np.maximum(over, 0).sum(axis=0) + 1e-9 * (np.max(over, axis=0) > 0)

        bad = take_rows(shuffled(self.name)[0], self._rows[0][:count])
        plain, careful = (
            evade(it, bad, threshold=at, reference=reference)
            for it, at in ((self.model, None), (suspicion, 0))
        )
        rows = np.flatnonzero((plain.status == "evaded") & (careful.status == "evaded"))
        costs = f"{careful.cost[rows].mean():.1f} changes against {plain.cost[rows].mean():.1f}"
        return take_rows(careful.samples, rows), f"{len(rows)} of {count}, at {costs}"

    def other_ham(self):
        texts, is_spam = shuffled("SMS" if self.name == "Enron" else "Enron")
        return take_rows(texts, np.flatnonzero(~is_spam))

    def accepted(self, samples):
        return take_rows(samples, np.flatnonzero(~self.model.predict(samples)))

    def _best_words(self):
        vectorizer, classifier = self.model
        return list(vectorizer.get_feature_names_out()[np.argsort(classifier.coef_[0])[:1000]])


def mixed(pool, others, share, count, random):
    """A stream of which this share is drawn from the `others`."""
    sizes = count - round(share * count), round(share * count)
    parts = (
        take_rows(it, random.integers(len(it), size=size))
        for it, size in zip((pool, others), sizes, strict=True)
    )
    return take_rows(stacked(*parts), random.permutation(count))
