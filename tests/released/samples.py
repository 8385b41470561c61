"""Small synthetic data sets. Every second sample is spam."""

import numpy as np
import pandas as pd

HAMMY = "agenda budget lunch meeting minutes notes project report review café".split()
SPAMMY = "bonus cash cheap click free offer pills prize urgent winner".split()


def labels(count):
    return np.array(["ham", "spam"])[np.arange(count) % 2]


def texts(count, seed=0):
    random = np.random.default_rng(seed)
    shares = {"ham": [0.085] * 10 + [0.015] * 10, "spam": [0.015] * 10 + [0.085] * 10}
    return [" ".join(random.choice(HAMMY + SPAMMY, 8, p=shares[it])) for it in labels(count)]


def numbers(count, seed=0):
    random, is_spam = np.random.default_rng(seed), labels(count) == "spam"
    return pd.DataFrame(
        {
            "links": random.poisson(1 + 3 * is_spam),
            "images": random.poisson(0.3 + 1.5 * is_spam),
            "age": random.normal(6 - 2 * is_spam, 1.5).round(2),
            "size": random.normal(3 + is_spam, 1).round(2),
        }
    )


def table(count, seed=0):
    """Numbers with gaps, and a category."""
    random, frame = np.random.default_rng(seed), numbers(count, seed + 1)
    countries = {"ham": ["de", "de", "fr", "ös"], "spam": ["de", "fr", "ös", "ös"]}
    return frame.assign(
        age=frame.age.mask(random.random(count) < 0.15),
        country=[str(random.choice(countries[it])) for it in labels(count)],
    )


def mail(count, seed=0):
    """A table with a column of free text."""
    return table(count, seed).assign(body=texts(count, seed))
