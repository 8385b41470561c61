"""Seeded tables and texts of any size."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Size:
    """Multiples of 1,000 rows, of 20 columns, and of a model's usual number of trees.

    A text has 30 words from a vocabulary of 2,000, and both grow with the columns.
    """

    rows: int = 1
    columns: int = 1
    trees: int = 1


SMALL, LARGE = Size(), Size(rows=10, columns=5)


@cache
def numbers(size, seed):
    """Three columns in ten are counts, and the rest continuous. Returns them and their labels.

    The classes are equally far apart at any width, and some columns tell more than others.
    """
    random, rows, columns = np.random.default_rng(seed), 1000 * size.rows, 20 * size.columns
    is_bad = random.random(rows) < 0.4
    apart = 1 / np.sqrt(np.arange(2, columns + 2))
    values = random.normal(size=(columns, rows)) + np.outer(
        4 * apart / np.linalg.norm(apart), is_bad
    )
    cells = {}
    for at, column in enumerate(values):
        if at % 10 < 3:
            cells[f"count{at}"] = np.maximum(3 * column + 6, 0).astype(int)
        else:
            cells[f"size{at}"] = column.round(3)
    return pd.DataFrame(cells), is_bad.astype(int)


def with_total(size, seed):
    X, y = numbers(size, seed)
    return X.assign(total=X["count0"] + X["count1"] + X["count2"]), y


def classes(size, seed):
    """The malicious rows in three classes, beside the benign class 0."""
    X, y = numbers(size, seed)
    return X, y * (1 + X[["size3", "size4", "size5"]].to_numpy().argmax(axis=1))


@cache
def texts(size, seed):
    """Word frequencies follow Zipf's law, and each word leans towards one class."""
    language, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    letters = language.choice(list("abcdefghijklmnopqrstuvwxyz"), (2000 * size.columns, 7))
    words = np.array(["".join(word) for word in letters])
    lean = language.normal(size=len(words)) * 0.5 / np.sqrt(size.columns)
    y = (random.random(1000 * size.rows) < 0.4).astype(int)
    drawn = np.empty((len(y), 30 * size.columns), words.dtype)
    for label, sign in enumerate((-1, 1)):
        weights = np.exp(sign * lean) / np.arange(10, len(words) + 10)
        drawn[y == label] = random.choice(words, drawn[y == label].shape, p=weights / weights.sum())
    return list(map(" ".join, drawn.tolist())), y
