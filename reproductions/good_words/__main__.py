"""SVM, LR and MILR under good-word attacks."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common import DATA, print_table
from reproductions.good_words.study import TRAININGS, WORDS_ADDED, one_repeat
from reproductions.options import parser_for
from stockade._util import parallel
from stockade.io.read import read_dataset


def main(arguments=None):
    parser = parser_for(__doc__, repeats=3)
    parser.add_argument("--data", type=Path, default=DATA / "enron-spam-preprocessed.tar.xz")
    parser.add_argument("--mails", type=int, default=12_000, help="how many to draw for a repeat")
    options = parser.parse_args(arguments)

    mails, work = read_dataset([options.data]), partial(one_repeat, count=options.mails)
    with parallel.workers(options.jobs, options.scheduler):
        repeats = list(parallel.each(work, mails, range(options.repeats)))
    means = pd.concat(repeats).groupby(["training", "classifier"], sort=False).mean()
    options.out.mkdir(parents=True, exist_ok=True)
    means.to_csv(options.out / "good-words.csv")
    picture(means).savefig(options.out / "good-words.png", dpi=80, metadata={"Software": None})
    rows = [[*names, *(f"{it:.2f}" for it in row)] for names, row in means.iterrows()]
    print_table([*means.index.names, *means.columns], rows)
    return means


def picture(means):
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, training in zip(figure.subplots(1, 2, sharey=True), TRAININGS, strict=True):
        places = np.arange(len(WORDS_ADDED))
        for name, row in means.loc[training].iterrows():
            axes.plot(places, row[list(WORDS_ADDED)], "o-", markersize=4, label=name)
        axes.set_xticks(places, WORDS_ADDED)
        axes.set(title=f"Training: {training}", xlabel="Good words added", ylim=(-0.03, 1.03))
    figure.axes[0].set_ylabel("Detected at 1% false positives")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


if __name__ == "__main__":
    main()
