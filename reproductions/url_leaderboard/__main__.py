"""Proven detection against accuracy on TabularBench's URL task, beside its leaderboard."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks import url_task
from benchmarks.common import print_table
from reproductions.url_leaderboard.study import frontier

# Accuracy, and the share of phishing that its attack failed to get through.
LEADERBOARD = ((0.862, 0.900), (0.925, 0.698), (0.933, 0.562))
ACCURACIES = (0.862, 0.89, 0.91, 0.925, 0.93, 0.94, 0.95)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR")
    out = parser.parse_args(arguments).out

    X, fresh, *labels = url_task.split()
    threat = url_task.threat(url_task.table()[0], relations=True)
    y, truth = (it.to_numpy(bool) for it in labels)
    points = frontier(X, fresh, y, truth, threat, url_task.BUDGET, ACCURACIES)
    out.mkdir(parents=True, exist_ok=True)
    points.to_csv(out / "url-leaderboard.csv", index=False)
    picture(points).savefig(out / "url-leaderboard.png", dpi=80, metadata={"Software": None})
    rows = [
        [f"{aim:.1%}", f"{robustness:g}", f"{threshold:.2f}", *(f"{it:.1%}" for it in rates)]
        for aim, robustness, threshold, *rates in points.to_numpy()
    ]
    print_table([it.capitalize() for it in points], rows)


def picture(points):
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "Test accuracy", "ylim": (0, 1)})
    axes.plot(points["accuracy"], points["proven"], "o-", label="Robust boosting, proven")
    axes.plot(*zip(*LEADERBOARD, strict=True), "s", label="Leaderboard, under its attack")
    axes.set_ylabel("Phishing detected within the budget")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(frameon=False, loc="lower left")
    return figure


if __name__ == "__main__":
    main()
