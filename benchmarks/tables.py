"""The small tables of the probing paper, scaled to the unit cube. True is malicious."""

import numpy as np
from sklearn.preprocessing import minmax_scale

from benchmarks.common import DATA
from reproductions.probing.cube import UnitCube
from stockade.io.options import ReadOptions
from stockade.io.read import read_dataset
from stockade.probing.environment import Environment, LabelledRows


def digits(benign, malicious):
    rows = np.vstack([np.loadtxt(DATA / f"pendigits.{it}", delimiter=",") for it in ("tra", "tes")])
    rows = rows[np.isin(rows[:, -1], (benign, malicious))]
    return minmax_scale(rows[:, :-1]), rows[:, -1] == malicious


def phishing():
    data = read_dataset([DATA / "phishing-websites.arff"], ReadOptions(malicious="-1"))
    return minmax_scale(data.samples.to_numpy(float)), data.is_malicious


TABLES = {
    "Digits 0/8": lambda: digits(0, 8),
    "Digits 7/1": lambda: digits(7, 1),
    "Phishing": phishing,
}


def environment_of(X, y, seed):
    """1,200 rows are held out, and the reference is a draw of 600 from them."""
    random = np.random.default_rng(seed)
    held_out, training = map(LabelledRows(X, y).take, np.split(random.permutation(len(y)), [1200]))
    return Environment(training, random.choice(held_out.X, 600), held_out, UnitCube(X.shape[1]))
