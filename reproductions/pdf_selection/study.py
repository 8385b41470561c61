"""The PDF study's settings and samples."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.svm import SVC

from reproductions.selection_study.design import Design, Samples
from stockade import ThreatModel
from stockade._util.arrays import Bools, Ints
from stockade.samples.splits import copy_groups

_LARGEST_COUNT = 100

DATA_FILE = "hidost-path-counts-114.csv.gz"
DESIGN = Design(
    name="pdf-selection",
    # The paper divides the counts by 100. Scaling gamma instead keeps costs in whole keys.
    estimator=SVC(C=256, gamma=0.5 / _LARGEST_COUNT**2),
    direction="backward",
    security_weight=0.9,
    threat=ThreatModel("l1", high=_LARGEST_COUNT, step=1, direction="up"),
    sizes=(11, 23, 34, 46, 57, 68, 80, 91, 103),
    curve_sizes=(23, 46, 68, 91),
    budget=30,
    repeats=10,
    feature_unit="keys",
    cost_unit="keys added",
)


def read_counts(path: Path) -> Samples:
    table = pd.read_csv(path)
    counts = table.drop(columns=["split", "malicious"]).clip(upper=_LARGEST_COUNT)
    return Samples(counts.to_numpy(float), table.malicious.to_numpy(bool))


def draw(files: Samples, seed: int, size: int = 500) -> tuple[Samples, Samples]:
    """Training and test samples, each half malicious.

    Too few malicious rows are distinct for copies to be dropped, so they stay, all on one side.
    """
    random, groups = np.random.default_rng(seed), copy_groups(files.X)
    is_test = (random.permutation(groups.max() + 1) % 2 == 1)[groups]

    # Two rows make up half of the malicious class, and a plain draw would hold little else.
    rarity = 1 / np.bincount(groups)[groups]

    def of_class(rows: Bools) -> Ints:
        chances = rarity * rows
        return random.choice(len(rows), size // 2, replace=False, p=chances / chances.sum())

    train, test = (
        files.rows(
            np.append(of_class(side & ~files.is_malicious), of_class(side & files.is_malicious))
        )
        for side in (~is_test, is_test)
    )
    return train, test
