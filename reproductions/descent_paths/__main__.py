"""python -m reproductions.descent_paths [--out DIR]"""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from reproductions.descent_paths.panels import panels, training_data
from reproductions.descent_paths.paths import Outcome, outcome_of
from reproductions.descent_paths.picture import picture


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Draw descent paths to the nearest evasion.")
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR")
    folder = parser.parse_args(arguments).out
    X, y = training_data()
    outcomes = [outcome_of(panel, X) for panel in panels(X, y)]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "descent-paths.png"
    picture(outcomes, X, y).savefig(path, dpi=80, metadata={"Software": None})
    print(f"{_table(outcomes)}\n\nWrote {path}.")


def _table(outcomes: Sequence[Outcome]) -> str:
    costs = pd.DataFrame(
        [
            (it.from_sample.cost, it.from_benign.cost, it.cost_by_evade, it.grid_optimum)
            for it in outcomes
        ],
        index=[it.panel.title for it in outcomes],
        columns=["from the sample", "from benign", "evade()", "grid optimum"],
    )
    worded = costs.map(lambda cost: "fails" if cost == math.inf else f"evades at {cost:.3f}")
    return worded.to_string(col_space=17)


if __name__ == "__main__":
    main()
