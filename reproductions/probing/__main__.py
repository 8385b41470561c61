"""The probing experiments: Tables 1 and 3 to 6, and Figure 15."""

from benchmarks.common import print_table
from reproductions.options import parser_for
from reproductions.probing.binary import checked_table
from reproductions.probing.data import read_tables
from reproductions.probing.figure import randomisation
from reproductions.probing.study import run
from reproductions.probing.tables import COLUMNS, effects, table
from stockade import workers

BINARY_FEATURES = 11


def main(arguments=None):
    options = parser_for(__doc__, repeats=30).parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)

    print(f"Table 1, for {BINARY_FEATURES} features\n")
    rows = [[name, *chances] for name, chances in checked_table(BINARY_FEATURES).items()]
    print_table(["Design", "Evasion", "Certainty"], rows)

    with workers(options.jobs, options.scheduler):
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
