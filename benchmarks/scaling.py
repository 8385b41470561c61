"""Every command at a usual size, and with ten times the rows or the columns.

CPU time and peak memory of whole processes. A text's columns are its vocabulary and its length.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.common import print_table
from benchmarks.processes import usage_of
from stockade.storage.saving import model_bytes

ROWS, COLUMNS, WORDS, WORDS_IN_A_TEXT = 2000, 20, 2000, 30
SCALES = {"Usual": (1, 1), "10 x rows": (10, 1), "10 x columns": (1, 10)}
COMMANDS = {
    "`audit`, table": "audit table.csv --out out",
    "`audit`, texts": "audit texts.csv --out out",
    "`harden`, table": "harden table.csv --model model.skops --budget 5 --effort 0.1 --out out",
    "`classify`": "classify model.skops stream.csv",
    "`threat`": "threat table.csv",
    "`probe`": "probe table.csv --model model.skops --attackers anchor --out out",
    "`monitor`": "monitor model.skops stream.csv --reference reference.csv",
    "`serve`, until ready": "serve texts.csv --port 0 --budget 5",
}


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(temporary, name) for name in SCALES]
        for folder, scale in zip(folders, SCALES.values(), strict=True):
            write_files(folder, *scale)
        rows = (
            [name, *(measured(command, folder) for folder in folders)]
            for name, command in COMMANDS.items()
        )
        print_table(["Command", *SCALES], rows)


def measured(command, folder):
    until = "workbench is ready" if command.startswith("serve") else ""
    # A false alarm ends `monitor` with 1.
    statuses = (0, 1) if command.startswith("monitor") else (0,)
    seconds, peak = usage_of(
        "-m", "stockade", *command.split(), folder=folder, until=until, statuses=statuses
    )
    return f"{seconds:.1f} s, {peak:,.0f} MB"


def write_files(folder, longer, wider):
    folder.mkdir()
    random, rows, columns = np.random.default_rng(0), ROWS * longer, COLUMNS * wider
    table(random, rows, columns).to_csv(folder / "table.csv", index=False)
    for name, count in (("reference", rows), ("stream", 10 * rows)):
        unlabelled = table(random, count, columns).drop(columns="label")
        unlabelled.to_csv(folder / f"{name}.csv", index=False)
    texts(random, rows, wider).to_csv(folder / "texts.csv", index=False)
    (folder / "model.skops").write_bytes(model_bytes(linear_model(table(random, rows, columns))))


def table(random, rows, columns):
    """Of every ten columns, one is a category, two are counts and seven are continuous.

    The classes are equally far apart at any width.
    """
    is_bad = random.random(rows) < 0.4
    values = random.normal(size=(columns, rows)) + is_bad * 4 / np.sqrt(columns)
    cells = {}
    for at, column in enumerate(values):
        if at % 10 == 0:
            cells[f"kind{at}"] = np.array(["a", "b", "c"])[np.digitize(column, [0, 1])]
        elif at % 10 < 3:
            cells[f"count{at}"] = np.maximum(3 * column + 6, 0).astype(int)
        else:
            cells[f"size{at}"] = column.round(3)
    return pd.DataFrame(cells | {"label": np.where(is_bad, "malicious", "benign")})


def texts(random, rows, wider):
    """Word frequencies follow Zipf's law, and each word leans towards one class."""
    letters = random.choice(list("abcdefghijklmnopqrstuvwxyz"), (WORDS * wider, 7))
    words = np.array(["".join(word) for word in letters])
    lean = random.normal(size=len(words)) * 0.5 / np.sqrt(wider)
    parts = []
    for label, sign in (("spam", 1), ("ham", -1)):
        weights = np.exp(sign * lean) / np.arange(10, len(words) + 10)
        shape = rows // 2, WORDS_IN_A_TEXT * wider
        drawn = random.choice(words, shape, p=weights / weights.sum())
        parts.append(pd.DataFrame({"text": list(map(" ".join, drawn)), "label": label}))
    return pd.concat(parts).sample(frac=1, random_state=0)


def linear_model(labelled):
    X = labelled.drop(columns="label")
    categories = [name for name in X if name.startswith("kind")]
    features = make_column_transformer((OneHotEncoder(), categories), remainder=StandardScaler())
    return make_pipeline(features, LogisticRegression()).fit(X, labelled["label"])
