"""The options of a study's command, and the files that it writes."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.common import DATA
from reproductions.options import parser_for
from reproductions.selection_study.comparison import compare
from reproductions.selection_study.design import Design, Samples
from reproductions.selection_study.measuring import measure_repeat
from reproductions.selection_study.pictures import against_size, security_curves
from reproductions.selection_study.tables import tables
from stockade._util import parallel


def parse(design: Design, data_file: str, arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = parser_for("Compare ordinary and adversarial selection.", design.repeats)
    parser.add_argument("--data", type=Path, default=DATA / data_file, metavar="FILE")
    parser.add_argument(
        "--resume", action="store_true", help="keep the repeats that DIR already holds"
    )
    options = parser.parse_args(arguments)
    if not options.data.exists():
        parser.error(f"{options.data} does not exist; give --data, or set STOCKADE_DATA")
    return options


def run(
    design: Design,
    draw: Callable[[int], tuple[Samples, Samples]],
    folder: Path,
    repeats: int,
    resume: bool = False,
) -> None:
    """`draw` gives the training and test samples for a seed."""
    folder.mkdir(parents=True, exist_ok=True)
    raw = folder / f"{design.name}-measurements.csv"
    done = [it for _, it in pd.read_csv(raw).groupby("repeat")] if resume and raw.exists() else []
    draws = [(*draw(repeat), repeat) for repeat in range(len(done), repeats)]
    for measured in parallel.each(_measured, design, draws):
        done.append(measured)
        # A repeat takes minutes, so each is saved as it ends.
        pd.concat(done).to_csv(raw, index=False)
        print(f"Repeat {len(done)} of {repeats} is done", flush=True)

    comparison = compare(pd.concat(done[:repeats]))
    comparison.to_csv(folder / f"{design.name}-comparison.csv", index=False)
    for suffix, picture in (("curves", security_curves), ("sizes", against_size)):
        path = folder / f"{design.name}-{suffix}.png"
        picture(design, comparison).savefig(path, dpi=80, metadata={"Software": None})
    text = tables(comparison, repeats)
    (folder / f"{design.name}-results.md").write_text(text, encoding="utf-8")
    print(f"\n{text}\nWrote {folder / design.name}-*.")


def _measured(design: Design, drawn: tuple[Samples, Samples, int]) -> pd.DataFrame:
    return measure_repeat(design, *drawn)
