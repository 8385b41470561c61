"""The PDF study: Figures 4 and 5."""

from collections.abc import Sequence
from functools import partial

from reproductions.pdf_selection.study import DATA_FILE, DESIGN, draw, read_counts
from reproductions.selection_study.command import parse, run
from stockade import workers


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse(DESIGN, DATA_FILE, arguments)
    files = read_counts(options.data)
    with workers(options.jobs, options.scheduler):
        run(DESIGN, partial(draw, files), options.out, options.repeats, options.resume)


if __name__ == "__main__":
    main()
