"""python -m reproductions.probing [--out DIR] [--repeats N]"""

import argparse
from pathlib import Path

from benchmarks.common import print_table
from reproductions.probing.binary import checked_table
from reproductions.probing.data import read_tables
from reproductions.probing.figure import randomisation
from reproductions.probing.study import run
from reproductions.probing.tables import COLUMNS, effects, table

BINARY_FEATURES = 11


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out"))
    parser.add_argument("--repeats", type=int, default=30)
    options = parser.parse_args(arguments)
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more")
    options.out.mkdir(parents=True, exist_ok=True)

    print(f"Table 1, for {BINARY_FEATURES} features\n")
    rows = [[name, *chances] for name, chances in checked_table(BINARY_FEATURES).items()]
    print_table(["Design", "Evasion", "Certainty"], rows)

    runs = run(read_tables(), options.repeats)
    runs.to_csv(options.out / "probing.csv", index=False)
    picture = options.out / "probing-randomisation.png"
    randomisation(runs).savefig(picture, dpi=80, metadata={"Software": None})
    for title in COLUMNS:
        show(title, "Data", table(runs, title), "{:.2f}")
    show("Effects", "Difference", effects(runs), "{:+.3f}")
    return runs


def show(title, corner, frame, number):
    print(f"\n{title}\n")
    cells = frame.map(
        lambda it: number.format(it) if isinstance(it, float) else it, na_action="ignore"
    )
    print_table([corner, *frame.columns], cells.fillna("undefined").itertuples())


if __name__ == "__main__":
    main()
