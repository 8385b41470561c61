"""The spam study's settings and mails."""

from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from reproductions.selection_study.design import Design, Samples
from stockade import ThreatModel
from stockade.defenses import information_gain
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from stockade.samples.splits import copy_groups

DATA_FILE = "enron-spam-preprocessed.tar.xz"
DESIGN = Design(
    name="spam-selection",
    estimator=LinearSVC(C=1, random_state=0),
    direction="forward",
    security_weight=0.5,
    threat=ThreatModel("l1", low=0, high=1, step=1),
    sizes=(10, 25, 50, 100, 150, 200, 300, 400),
    curve_sizes=(100, 200, 300, 400),
    budget=20,
    repeats=5,
    feature_unit="words",
    cost_unit="words changed",
)


def read_mails(path: Path, words: int = 500, set_apart: int = 5000) -> Samples:
    """Distinct mails as binary words, less the mails that were set apart to choose the words."""
    mails = read_dataset([path], ReadOptions())
    _, distinct = np.unique(copy_groups(mails.samples), return_index=True)
    order = np.random.default_rng(0).permutation(distinct)
    first, rest = mails.take(order[:set_apart]), mails.take(order[set_apart:])
    cut = make_pipeline(CountVectorizer(binary=True), SelectKBest(information_gain, k=words))
    cut.fit(first.samples, first.is_malicious)
    return Samples(cut.transform(rest.samples), rest.is_malicious)


def draw(mails: Samples, seed: int, train: int = 2500, test: int = 2500) -> tuple[Samples, Samples]:
    """Training and test mails, each half spam."""
    random = np.random.default_rng(seed)
    classes = [np.flatnonzero(mails.is_malicious == label) for label in (False, True)]
    drawn = np.array([random.choice(it, (train + test) // 2, replace=False) for it in classes])
    return mails.rows(drawn[:, : train // 2].ravel()), mails.rows(drawn[:, train // 2 :].ravel())
